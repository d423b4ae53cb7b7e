version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    # Bugs
    - bidichk
    - bodyclose
    - durationcheck
    - errchkjson
    - errorlint
    - exhaustive
    - gocheckcompilerdirectives
    - gosec
    - makezero
    - nilnesserr
    - noctx
    - reassign
    - wastedassign
    # Structure
    - depguard
    - dupl
    - gocognit
    - unconvert
    - unparam
    # Idiom
    - copyloopvar
    - errname
    - exptostd
    - gocritic
    - godox
    - intrange
    - mirror
    - modernize
    - nolintlint
    - revive
    - sloglint
    - thelper
    - usestdlibvars
    - usetesting
  settings:
    depguard:
      rules:
        json:
          deny:
            - pkg: encoding/json$
              desc: use encoding/json/v2 or encoding/json/jsontext
        no-store-below-the-gateway:
          files: ["**/client/*.go", "**/pool/*.go", "!$test"]
          deny:
            - pkg: github.com/nats-io
              desc: a program that only needs a client or a pool must not link NATS
            - pkg: github.com/holdfast-mcp/holdfast/internal/store
              desc: a program that only needs a client or a pool must not link NATS
    exhaustive:
      default-signifies-exhaustive: true
      explicit-exhaustive: true # checks the switches marked //exhaustive:enforce
    gocognit:
      min-complexity: 30
    gosec:
      excludes:
        - G103 # unsafe, which Windows system calls need
        - G104 # errcheck covers it
        - G204 # running the commands that its user configures is holdfast's job
        - G304 # as is reading the files that its user names
        - G702 # G204, by taint analysis
        - G703 # G304, by taint analysis
        - G704 # and connecting to the URLs that its user configures
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      test: { begin: false }
      tb: { name: false, begin: false }
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Tests build hostile input, weak secrets and long scenarios on purpose.
      - path: _test\.go$|^internal/testserver/|^test/
        linters: [gosec, noctx, bodyclose, errchkjson, unparam, dupl]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/holdfast-mcp/holdfast]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
