# Release archives for Linux, macOS and Windows. Try it with: goreleaser release --snapshot --clean
version: 2
project_name: holdfast

builds:
  - main: ./cmd/holdfast
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: [-s -w] # the go command stamps the version, from the tag
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [LICENSE, README*, docs/*]

checksum:
  name_template: checksums.txt

release:
  github:
    owner: holdfast-mcp
    name: holdfast
  draft: true
