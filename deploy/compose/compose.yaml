# Three replicas behind HAProxy, on a three-node NATS cluster.
#   export HOLDFAST_TOKEN=$(openssl rand -hex 32) NATS_PASSWORD=p$(openssl rand -hex 32)
#   docker compose up --build
name: holdfast

x-nats: &nats
  image: nats:2.15-alpine
  restart: unless-stopped
  environment:
    NATS_PASSWORD: ${NATS_PASSWORD:?set it to a long random word that starts with a letter}
  configs:
    - { source: nats, target: /etc/nats/nats.conf }
  networks: [store]

services:
  balancer:
    image: haproxy:lts-alpine
    restart: unless-stopped
    ports: ["127.0.0.1:7411:7411"]
    configs:
      - { source: haproxy, target: /usr/local/etc/haproxy/haproxy.cfg }
    depends_on: [holdfast]

  holdfast:
    build: { context: ../.., dockerfile: deploy/Dockerfile }
    restart: unless-stopped
    deploy: { replicas: 3 }
    stop_grace_period: 45s # drainTimeout, and time to stop the servers
    command:
      - serve
      - --listen=:7411
      - --config=/etc/holdfast/config.json
      - --nats=nats://holdfast:${NATS_PASSWORD}@nats-1,nats://holdfast:${NATS_PASSWORD}@nats-2,nats://holdfast:${NATS_PASSWORD}@nats-3
    environment:
      HOLDFAST_TOKEN: ${HOLDFAST_TOKEN:?set it to a long random word}
    configs:
      - { source: holdfast, target: /etc/holdfast/config.json }
    networks: [default, store]
    depends_on: [nats-1, nats-2, nats-3]

  nats-1:
    <<: *nats
    command: [--config, /etc/nats/nats.conf, --name, nats-1]
    volumes: ["nats-1:/data"]
  nats-2:
    <<: *nats
    command: [--config, /etc/nats/nats.conf, --name, nats-2]
    volumes: ["nats-2:/data"]
  nats-3:
    <<: *nats
    command: [--config, /etc/nats/nats.conf, --name, nats-3]
    volumes: ["nats-3:/data"]

configs:
  haproxy: { file: haproxy.cfg }
  holdfast: { file: ../config.json }
  nats: { file: nats.conf }

networks:
  store: { internal: true }

volumes:
  nats-1:
  nats-2:
  nats-3:
