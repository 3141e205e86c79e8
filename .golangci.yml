version: "2"

run:
  build-tags: [lab]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  exclusions:
    # Closing what was only read, and printing to the log.
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports run one way: bot -> publish -> history, apply -> planner -> tofu, change, openstack.
    depguard:
      rules:
        gitlab:
          files:
            - "**/internal/**"
            - "!**/internal/{gitlab,job,history,publish,doctor,setup}/**"
            - "!**/internal/backend/{managed,places}/**"
            - "!**/internal/testing/**"
            - "!$test"
          deny:
            - {pkg: gitlab.com/tofubot/tofubot/internal/gitlab, desc: history asks GitLab and publish tells it}
            - {pkg: gitlab.com/tofubot/tofubot/render, desc: publish writes the Markdown}
        layers:
          files: ["**/internal/**", "!**/internal/gitlab/**", "!$test"]
          deny:
            - {pkg: gitlab.com/gitlab-org/api/client-go, desc: only internal/gitlab uses the GitLab client}
            - {pkg: gitlab.com/tofubot/tofubot/bot, desc: only the commands import bot}
        below-apply:
          files:
            - "**/internal/**"
            - "!**/internal/{apply,seam,publish,doctor}/**"
            - "!**/internal/testing/**"
            - "!$test"
          deny:
            - {pkg: gitlab.com/tofubot/tofubot/internal/apply, desc: only bot starts an apply}
            - {pkg: gitlab.com/tofubot/tofubot/internal/planner, desc: only bot and apply use the planner}
        command-line:
          files: ["**/cmd/tofubot/*.go", "!$test"]
          deny:
            - pkg: gitlab.com/tofubot/tofubot/internal/gitlab
              desc: only bot talks to GitLab
            - pkg: gitlab.com/tofubot/tofubot/render
              desc: only bot writes Markdown
        pure:
          files:
            - "**/internal/{ledger,thread,gate,command,drift,report,reuse,stack,backend}/*.go"
            - "!$test"
          list-mode: strict
          allow:
            - bytes$
            - cmp$
            - context$
            - crypto/hmac$
            - crypto/sha256$
            - encoding/base64$
            - encoding/binary$
            - encoding/hex$
            - encoding/json$
            - errors$
            - fmt$
            - maps$
            - path$
            - regexp$
            - slices$
            - strconv$
            - strings$
            - sync$
            - time$
            - unicode$
            - github.com/bmatcuk/doublestar/v4$
            - golang.org/x/text/unicode/norm$
            - gitlab.com/tofubot/tofubot/internal/address$
            - gitlab.com/tofubot/tofubot/internal/backend$
            - gitlab.com/tofubot/tofubot/internal/command$
            - gitlab.com/tofubot/tofubot/internal/ledger$
            - gitlab.com/tofubot/tofubot/internal/report$
            - gitlab.com/tofubot/tofubot/internal/stack$
            - gitlab.com/tofubot/tofubot/internal/thread$
            # For their types and their rules. Nothing pure calls what reads files or variables there.
            - gitlab.com/tofubot/tofubot/internal/config$
            - gitlab.com/tofubot/tofubot/internal/secret$
            - gitlab.com/tofubot/tofubot/internal/text$
        masked-only:
          files: ["**/render/*.go", "!$test"]
          list-mode: lax
          allow:
            - gitlab.com/tofubot/tofubot/internal/report
            - gitlab.com/tofubot/tofubot/internal/text
          deny:
            - {pkg: os, desc: render does no I/O}
            - {pkg: net/http, desc: render does no I/O}
            - pkg: gitlab.com/tofubot/tofubot/internal
              desc: render sees only the masked values of internal/report
            - pkg: github.com/hashicorp/terraform-json
              desc: render sees only the masked values of internal/report
        shipped:
          files:
            - "!$test"
            - "!**/cmd/demo/**"
            - "!**/internal/testing/**"
          deny:
            - {pkg: gitlab.com/tofubot/tofubot/internal/testing, desc: for tests and the demo only}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
