include:
  - component: $CI_SERVER_FQDN/tools/tofubot/tofubot@v1.0.0
    inputs: &shell-runner
      environment: staging
      image: unused
      tags: [cloud-control]
      hold_other_jobs: false # there are none
      before_script:
        - export TOFUBOT_ENV_FILE="$TOFU_ENV" TF_CLI_CONFIG_FILE="$PWD/tofurc"
  - component: $CI_SERVER_FQDN/tools/tofubot/tofubot@v1.0.0
    inputs:
      <<: *shell-runner
      environment: production
      after: staging

variables:
  TOFUBOT_STATE_BUCKET: tfstate

workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_REF_PROTECTED == "true"
