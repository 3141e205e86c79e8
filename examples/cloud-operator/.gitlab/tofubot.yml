# tofubot's jobs. Give them inputs here, and run tofubot init after adding an environment.
# Comments and schedules run this file alone, on the branch tofubot-jobs. So their variables and overrides belong here too.

include:
  - local: .gitlab/tofubot/component.yml
    inputs:
      environment: staging
      tags: [cloud-control]
      before_script:
        - export TOFUBOT_ENV_FILE="$TOFU_ENV" TF_CLI_CONFIG_FILE="$PWD/tofurc"
  - local: .gitlab/tofubot/component.yml
    inputs:
      environment: production
      after: staging
      tags: [cloud-control]
      before_script:
        - export TOFUBOT_ENV_FILE="$TOFU_ENV" TF_CLI_CONFIG_FILE="$PWD/tofurc"

variables:
  TOFUBOT_STATE_BUCKET: tfstate
