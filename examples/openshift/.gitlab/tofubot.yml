# tofubot's jobs. Give them inputs here, and run tofubot init after adding an environment.
# Comments and schedules run this file alone, on the branch tofubot-jobs. So their variables and overrides belong here too.

include:
  - local: .gitlab/tofubot/component.yml
    inputs:
      tags: [openstack]
      timeout: 90m # an installation takes about 40 minutes

variables:
  TOFUBOT_STATE_BUCKET: tfstate
