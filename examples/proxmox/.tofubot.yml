branch: dev

apply:
  when: message
  message: "[deploy-opentofu]"

var_files:
  - secrets/*.tfvars
  - $PROXMOX_TFVARS

# The external data source runs the script, which no HCL function reads.
stacks:
  .:
    paths: [scripts/**]
