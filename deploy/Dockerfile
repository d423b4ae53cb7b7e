# Build from the repository's root: docker build -f deploy/Dockerfile -t holdfast .
FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /holdfast ./cmd/holdfast

# Servers run inside this image, so it has Node.js for npx. Add what yours need.
FROM node:26-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates tini \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /holdfast /usr/local/bin/holdfast
USER 1000:1000
ENV HOME=/home/node
WORKDIR /home/node
EXPOSE 7411
# tini reaps the processes that a dying server leaves behind.
ENTRYPOINT ["tini", "--", "holdfast"]
CMD ["serve", "--listen", ":7411", "--config", "/etc/holdfast/config.json"]
