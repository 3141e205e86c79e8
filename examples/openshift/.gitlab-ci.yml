include:
  - component: $CI_SERVER_FQDN/tools/tofubot/tofubot@v1.0.0
    inputs:
      image: $CI_REGISTRY/tools/tofubot:v1.0.0
      tags: [openstack]
      timeout: 90m # an installation takes about 40 minutes

variables:
  TOFUBOT_STATE_BUCKET: tfstate

workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_REF_PROTECTED == "true"
