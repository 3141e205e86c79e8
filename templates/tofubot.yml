# The tofubot CI/CD component. Include it once for each environment; docs/component.md explains it.
spec:
  inputs:
    image:
      description: An image with git, curl, and OpenTofu or Terraform. Shell runners ignore it.
      default: registry.gitlab.com/components/opentofu/gitlab-opentofu:4.5.0-opentofu1.11.5-debian
    checksums:
      description: Those of tofubot in the project's package registry, which setup fills in. With none, it must be in the image.
      default: ""
      regex: ^[a-z0-9_= ]*$
    terragrunt:
      description: A release of Terragrunt, which the jobs fetch unless the image has that program.
      default: ""
      regex: ^[0-9.]*$
    environment:
      description: The environment's name. Plan jobs get the variables of <name>/plan, the others those of <name>.
      default: staging
      regex: ^[A-Za-z0-9][A-Za-z0-9_.-]*$
    branch:
      description: The protected branch that the environment is deployed from, if not the default branch.
      default: ""
      regex: ^[^"]*$
    after:
      description: An environment on the same branch whose apply job passes before this one's starts.
      default: ""
      regex: ^[A-Za-z0-9_.-]*$
    stage:
      description: The jobs' stage. Only the apply job waits for earlier stages.
      default: deploy
    tags:
      description: Runner tags.
      type: array
      default: []
    parallel:
      description: How many jobs share the stacks of a plan or a drift check.
      type: number
      default: 1
      # A job may need at most 50 others.
      options: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
        26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50]
    rules:
      description: "Rules with `when: never`, tried before each job's own."
      type: array
      default: []
    timeout:
      description: The jobs' time limit. tofubot stops the tool shortly before it, so that the state is saved.
      default: 2h
    before_script:
      description: Commands to run in the tree that is planned, before tofubot and in the same shell.
      type: array
      default: []
    id_tokens:
      description: The name of a hidden job of yours whose id_tokens the jobs get.
      default: .tofubot:no-id-tokens
---
workflow:
  auto_cancel:
    # By default the next merge cancels an apply or a command that waits for its turn.
    on_new_commit: interruptible

.tofubot:no-id-tokens:
  id_tokens: {}

.tofubot:$[[ inputs.environment ]]:
  extends: $[[ inputs.id_tokens ]]
  inherit:
    default: false
  image:
    name: $[[ inputs.image ]]
    entrypoint: [""]
  stage: $[[ inputs.stage ]]
  tags: $[[ inputs.tags ]]
  timeout: $[[ inputs.timeout ]]
  interruptible: false
  before_script:
    # Any Developer can replace a package's file, so nothing runs before its checksum is compared.
    - |
      tofubot_sums="$[[ inputs.checksums ]]"
      if [ -n "$tofubot_sums" ]; then
        tofubot_arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
        tofubot_sum=$(echo "$tofubot_sums" | sed -n "s/.*$tofubot_arch=\([0-9a-f]*\).*/\1/p")
        tofubot_bin=$PWD/.git/tofubot-bin # no checkout writes there
        [ -n "$tofubot_sum" ] || { echo "This runner is $tofubot_arch. Run tofubot setup with tofubot-linux-$tofubot_arch beside it."; exit 1; }
        command -v curl >/dev/null || { echo "The image has no curl, which fetches tofubot. Add it, or leave out the input image."; exit 1; }
        rm -rf "$tofubot_bin" && mkdir -p "$tofubot_bin"
        tofubot_fetch() {
          echo "JOB-TOKEN: $CI_JOB_TOKEN" | curl -fsSL --retry 3 --header @- --output "$tofubot_bin/tofubot" "$@" \
            "$CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/tofubot/$tofubot_sum/tofubot-linux-$tofubot_arch"
        }
        tofubot_fetch ${CI_SERVER_TLS_CA_FILE:+--capath /etc/ssl/certs --cacert "$CI_SERVER_TLS_CA_FILE"} ||
          { echo "tofubot could not be fetched from the package registry. If it was deleted there, run tofubot setup."; exit 1; }
        echo "$tofubot_sum  $tofubot_bin/tofubot" | sha256sum -c >/dev/null ||
          { echo "The tofubot in the package registry is not the one that setup uploaded. Find out who replaced it, and run tofubot setup."; exit 1; }
        chmod +x "$tofubot_bin/tofubot"
        export PATH="$tofubot_bin:$PATH"
      fi
      command -v tofubot >/dev/null || { echo "This job has no tofubot. Run tofubot setup, and commit what it writes."; exit 1; }
    - |
      if [ -n "$[[ inputs.terragrunt ]]" ] && ! command -v terragrunt >/dev/null; then
        terragrunt_file=terragrunt_linux_$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
        terragrunt_url=${TERRAGRUNT_RELEASES:-https://github.com/gruntwork-io/terragrunt/releases/download}/v$[[ inputs.terragrunt ]]
        rm -rf .git/terragrunt-bin && mkdir .git/terragrunt-bin
        (cd .git/terragrunt-bin && curl -fsSL --retry 3 -O "$terragrunt_url/$terragrunt_file" -O "$terragrunt_url/SHA256SUMS" &&
          grep " $terragrunt_file\$" SHA256SUMS | sha256sum -c >/dev/null && chmod +x "$terragrunt_file" && mv "$terragrunt_file" terragrunt) ||
          { echo "Terragrunt could not be fetched, or its checksum is wrong. Put it in the image, or name a mirror in TERRAGRUNT_RELEASES."; exit 1; }
        export PATH="$PWD/.git/terragrunt-bin:$PATH"
      fi
    # Not under `variables`, where a project's variable would give every environment one name.
    - export TOFUBOT_ENVIRONMENT=$[[ inputs.environment ]]
    - tofubot checkout
    - $[[ inputs.before_script ]]
  # A merge request's pipeline that a Maintainer starts can write the protected cache.
  cache: []
  artifacts:
    access: developer
    when: always
    expire_in: 30 days
    paths: [.tofubot/plan.md, .tofubot/plan.txt, .tofubot/shards/, .tofubot/rescue/]

# Each script uses exec, so that the runner's SIGTERM goes to tofubot and not to a shell.

tofubot:$[[ inputs.environment ]]:plan:
  <<: &plan
    extends: .tofubot:$[[ inputs.environment ]]
    environment:
      name: $[[ inputs.environment ]]/plan
      action: verify
      deployment_tier: other # GitLab would guess it from the name, and ask who may deploy
    interruptible: true
    artifacts:
      reports:
        terraform: .tofubot/report.json
  needs: []
  parallel: $[[ inputs.parallel ]]
  cache:
    - key: tofubot-$[[ inputs.environment ]]-plan
      paths: [.tofubot/providers/]
    - key: tofubot-$[[ inputs.environment ]]-plans-$CI_MERGE_REQUEST_IID-$CI_NODE_INDEX
      paths: [.tofubot/plans/]
      when: always
  script: [exec tofubot plan]
  rules:
    - $[[ inputs.rules ]]
    - if: &merge-request >-
        $CI_PIPELINE_SOURCE == "merge_request_event" &&
        ($CI_MERGE_REQUEST_TARGET_BRANCH_NAME == "$[[ inputs.branch ]]" ||
        "$[[ inputs.branch ]]" == "" && $CI_MERGE_REQUEST_TARGET_BRANCH_NAME == $CI_DEFAULT_BRANCH)

tofubot:$[[ inputs.environment ]]:publish-plan:
  <<: *plan
  needs: ["tofubot:$[[ inputs.environment ]]:plan"]
  script: [exec tofubot plan --publish]
  rules:
    - $[[ inputs.rules ]]
    - &unless-sharded
      if: '"$[[ inputs.parallel ]]" == "1"'
      when: never
    - if: *merge-request
      when: always # a failed or missing shard must be reported

tofubot:$[[ inputs.environment ]]:apply:
  extends: .tofubot:$[[ inputs.environment ]]
  environment:
    name: $[[ inputs.environment ]]
  resource_group: tofubot-$[[ inputs.environment ]]
  dependencies: []
  allow_failure: &pause
    exit_codes: [3] # all that is left undone waits for a person, as planned
  script: [exec tofubot apply]
  rules:
    - $[[ inputs.rules ]]
    - if: $CI_PIPELINE_SOURCE != "push" && $CI_PIPELINE_SOURCE != "web"
      when: never
    - if: '"$[[ inputs.branch ]]" == "" && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH'
      when: never
    - if: '"$[[ inputs.branch ]]" != "" && $CI_COMMIT_BRANCH != "$[[ inputs.branch ]]"'
      when: never
    - if: '"$[[ inputs.after ]]" != ""'
      needs:
        - job: tofubot:$[[ inputs.after ]]:apply
          optional: true
          artifacts: false
      when: on_success # "always" would also run it when failed tests have skipped that job
    - when: on_success

# The command and drift jobs start on the branch tofubot-jobs, which has none of the project's jobs, and fetch the environment's.

tofubot:$[[ inputs.environment ]]:command:
  extends: .tofubot:$[[ inputs.environment ]]
  environment:
    name: $[[ inputs.environment ]]
    action: access
  resource_group: tofubot-$[[ inputs.environment ]]
  needs: []
  allow_failure: *pause
  script: [exec tofubot command]
  rules:
    - $[[ inputs.rules ]]
    # With no payload, the job answers the commands that the webhook did not deliver.
    - if: >-
        ($CI_PIPELINE_SOURCE == "push" || $CI_PIPELINE_SOURCE == "web") &&
        ($CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH || $CI_COMMIT_BRANCH == "tofubot-jobs")
      when: manual
      allow_failure: true
    - &unless-jobs-branch
      if: $CI_COMMIT_BRANCH != "tofubot-jobs"
      when: never
    # A comment that is no command needs no runner. It must still make a pipeline,
    # because GitLab turns off a webhook whose calls make none.
    - if: $CI_PIPELINE_SOURCE == "trigger" && $TRIGGER_PAYLOAD =~ /"object_kind":"note"/ && $TRIGGER_PAYLOAD !~ /"note":"(\\[rnt]|[^!-~])*(\/|[Aa]tlantis )/
      when: manual
      allow_failure: true
    - if: $CI_PIPELINE_SOURCE == "trigger"
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_PIPELINE_SCHEDULE_DESCRIPTION == "tofubot commands"

tofubot:$[[ inputs.environment ]]:drift:
  <<: &drift
    extends: .tofubot:$[[ inputs.environment ]]
    environment:
      name: $[[ inputs.environment ]]
      action: verify
    allow_failure:
      exit_codes: [2]
  needs: []
  parallel: $[[ inputs.parallel ]]
  script: [exec tofubot drift]
  rules:
    - $[[ inputs.rules ]]
    - *unless-jobs-branch
    - if: &drift-schedule $CI_PIPELINE_SOURCE == "schedule" && $CI_PIPELINE_SCHEDULE_DESCRIPTION == "tofubot drift"

tofubot:$[[ inputs.environment ]]:publish-drift:
  <<: *drift
  needs: ["tofubot:$[[ inputs.environment ]]:drift"]
  script: [exec tofubot drift --publish]
  rules:
    - $[[ inputs.rules ]]
    - *unless-jobs-branch
    - *unless-sharded
    - if: *drift-schedule
      when: always

# On any other branch, a comment or one of our schedules would run the project's own jobs. This job needs one
# that never exists, so GitLab fails such a pipeline before it starts any, and its error names the fix.
tofubot:wrong-branch:
  stage: .pre
  needs: ["tofubot:run-tofubot-setup-to-move-this-to-tofubot-jobs"]
  script: [exit 1]
  rules:
    - if: $CI_COMMIT_BRANCH == "tofubot-jobs"
      when: never
    - if: $CI_PIPELINE_SOURCE == "trigger" && $TRIGGER_PAYLOAD =~ /"object_kind":"note"/
    # Every payload has a ref, unless the server hides it from rules.
    - if: $CI_PIPELINE_SOURCE == "trigger" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $TRIGGER_PAYLOAD !~ /"ref":/
    - if: $CI_PIPELINE_SCHEDULE_DESCRIPTION == "tofubot commands" || $CI_PIPELINE_SCHEDULE_DESCRIPTION == "tofubot drift"

tofubot:run-tofubot-setup-to-move-this-to-tofubot-jobs:
  stage: .pre
  script: [exit 1]
  rules:
    - when: never
