version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    depguard:
      rules:
        badger:
          files: ["$all", "!**/storage/internal/kv/**", "!$test"]
          deny:
            - pkg: github.com/dgraph-io/badger
              desc: only storage/internal/kv knows Badger
        engine-has-no-io:
          files: ["**/core/**", "!$test"]
          deny:
            - pkg: net/http
              desc: protocols belong to the front ends
            - pkg: github.com/settmq/sett/amqpd
              desc: front ends import the engine, not the reverse
            - pkg: github.com/settmq/sett/api
              desc: front ends import the engine, not the reverse
            - pkg: github.com/settmq/sett/storage
              desc: the engine uses the contract in core/store
            - pkg: github.com/settmq/sett/cluster
              desc: the engine uses the contract in core/store
        stores-without-engine:
          files: ["**/storage/**", "**/cluster/**", "!$test"]
          deny:
            - pkg: github.com/settmq/sett/core$
              desc: use core/store, core/record and the other leaf packages
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
    - goimports
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
