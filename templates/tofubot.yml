# The tofubot CI/CD component. Include it once for each environment; docs/component.md explains it.
spec:
  inputs:
    image:
      description: An image with tofubot, git and OpenTofu or Terraform. Shell runners ignore it.
    environment:
      description: The environment's name. Plan jobs get the variables of <name>/plan, the others those of <name>.
      default: staging
      regex: ^[A-Za-z0-9][A-Za-z0-9_.-]*$
    branch:
      description: The protected branch that the environment is deployed from, if not the default branch.
      default: ""
      regex: ^[^"]*$
    after:
      description: An environment on the same branch whose apply job ends before this one's starts.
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
    hold_other_jobs:
      description: Whether to keep the project's other jobs from starting in the pipelines that comments start.
      type: boolean
      default: true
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
    # Not under `variables`, where a project's variable would give every environment one name.
    - export TOFUBOT_ENVIRONMENT=$[[ inputs.environment ]]
    - tofubot checkout
    - $[[ inputs.before_script ]]
  cache:
    key: tofubot-$[[ inputs.environment ]]-$CI_COMMIT_REF_PROTECTED
    paths: [.tofubot/providers/]
  artifacts:
    access: developer
    when: always
    expire_in: 30 days
    paths: [.tofubot/plan.md, .tofubot/shards/, .tofubot/rescue/]

# Each script uses exec, so that the runner's SIGTERM goes to tofubot and not to a shell.

tofubot:$[[ inputs.environment ]]:plan:
  <<: &plan
    extends: .tofubot:$[[ inputs.environment ]]
    environment:
      name: $[[ inputs.environment ]]/plan
      action: verify
    interruptible: true
    artifacts:
      reports:
        terraform: .tofubot/report.json
  needs: []
  parallel: $[[ inputs.parallel ]]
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
  cache: []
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
      when: always # after a failure there, tofubot says what this environment waits for
    - when: on_success

# The command and drift jobs run on the default branch and fetch the environment's own.

tofubot:$[[ inputs.environment ]]:command:
  extends: .tofubot:$[[ inputs.environment ]]
  environment:
    name: $[[ inputs.environment ]]
    action: access
  resource_group: tofubot-$[[ inputs.environment ]]
  needs: []
  script: [exec tofubot command]
  rules:
    - $[[ inputs.rules ]]
    - &unless-default-branch
      if: $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH
      when: never
    # A comment that does not start with a slash needs no runner. It must still make a pipeline,
    # because GitLab turns off a webhook whose calls make none.
    - if: $CI_PIPELINE_SOURCE == "trigger" && $TRIGGER_PAYLOAD =~ /"object_kind":"note"/ && $TRIGGER_PAYLOAD !~ /"note":"(\\[rnt]|[^!-~])*\//
      when: manual
      allow_failure: true
    - if: $CI_PIPELINE_SOURCE == "trigger"
    # With no payload, the job answers the commands that the webhook did not deliver.
    - if: &command-schedule $CI_PIPELINE_SOURCE == "schedule" && $CI_PIPELINE_SCHEDULE_DESCRIPTION =~ /tofubot command/i
    - if: $CI_PIPELINE_SOURCE == "push" || $CI_PIPELINE_SOURCE == "web"
      when: manual
      allow_failure: true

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
    - *unless-default-branch
    - if: &drift-schedule $CI_PIPELINE_SOURCE == "schedule" && $CI_PIPELINE_SCHEDULE_DESCRIPTION =~ /drift/i

tofubot:$[[ inputs.environment ]]:publish-drift:
  <<: *drift
  needs: ["tofubot:$[[ inputs.environment ]]:drift"]
  cache: []
  script: [exec tofubot drift --publish]
  rules:
    - $[[ inputs.rules ]]
    - *unless-default-branch
    - *unless-sharded
    - if: *drift-schedule
      when: always

# A component cannot add rules to the project's jobs. But they wait for the first stage, and a
# blocking manual job there never ends. The command job does not wait, since it needs nothing.
tofubot:$[[ inputs.environment ]]:hold-other-jobs:
  inherit:
    default: false
  stage: .pre
  image: $[[ inputs.image ]]
  tags: $[[ inputs.tags ]]
  variables:
    GIT_STRATEGY: none
  script:
    - echo "This job keeps the project's other jobs out of tofubot's pipelines. It is not meant to be run."
    - exit 1
  rules:
    - if: '"$[[ inputs.hold_other_jobs ]]" == "false"'
      when: never
    # The last test holds any triggered pipeline on a server that hides the payload from rules.
    - if: $CI_PIPELINE_SOURCE == "trigger" && ($TRIGGER_PAYLOAD =~ /"object_kind":"note"/ || $TRIGGER_PAYLOAD !~ /"ref":/)
      when: manual
      allow_failure: false
    - if: *command-schedule
      when: manual
      allow_failure: false
