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
    # Imports run one way: bot -> apply -> planner -> tofu, change, openstack.
    depguard:
      rules:
        publishing:
          files:
            - "**/internal/**"
            - "!**/internal/gitlab/**"
            - "!**/internal/sandbox/**"
            - "!$test"
          deny:
            - pkg: gitlab.com/tofubot/tofubot/internal/gitlab
              desc: only bot talks to GitLab
            - pkg: gitlab.com/gitlab-org/api/client-go
              desc: only internal/gitlab uses the GitLab client
            - pkg: gitlab.com/tofubot/tofubot/render
              desc: only bot writes Markdown
            - pkg: gitlab.com/tofubot/tofubot/bot
              desc: only the commands import bot
            - pkg: gitlab.com/tofubot/tofubot/internal/apply
              desc: only bot starts an apply
        below-apply:
          files:
            - "**/internal/**"
            - "!**/internal/apply/**"
            - "!$test"
          deny:
            - pkg: gitlab.com/tofubot/tofubot/internal/planner
              desc: only bot and apply use the planner
        command-line:
          files: ["**/cmd/tofubot/*.go", "!$test"]
          deny:
            - pkg: gitlab.com/tofubot/tofubot/internal/gitlab
              desc: only bot talks to GitLab
            - pkg: gitlab.com/tofubot/tofubot/render
              desc: only bot writes Markdown
        pure:
          files:
            - "**/render/*.go"
            - "**/internal/{gate,command,drift,report}/*.go"
            - "!$test"
          deny:
            - {pkg: os, desc: this package does no I/O}
            - {pkg: net/http, desc: this package does no I/O}
        masked-only:
          files: ["**/render/*.go", "!$test"]
          list-mode: lax
          allow:
            - gitlab.com/tofubot/tofubot/internal/report
            - gitlab.com/tofubot/tofubot/internal/text
          deny:
            - pkg: gitlab.com/tofubot/tofubot/internal
              desc: render sees only the masked values of internal/report
            - pkg: github.com/hashicorp/terraform-json
              desc: render sees only the masked values of internal/report
        shipped:
          files:
            - "!$test"
            - "!**/cmd/demo/**"
            - "!**/internal/{sandbox,testenv}/**"
            - "!**/*test/*.go"
          deny:
            - {pkg: gitlab.com/tofubot/tofubot/internal/sandbox, desc: for tests and the demo only}
            - {pkg: gitlab.com/tofubot/tofubot/internal/testenv, desc: for tests and the demo only}
            - {pkg: gitlab.com/tofubot/tofubot/internal/state/s3test, desc: for tests and the demo only}
            - {pkg: gitlab.com/tofubot/tofubot/internal/gitlab/gitlabtest, desc: for tests and the demo only}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
