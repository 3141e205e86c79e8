# The later file wins, so the CI/CD variable replaces the placeholders.
var_files:
  - var.tfvars
  - $CLOUD_TFVARS

files:
  data/id_rsa: SSH_PRIVATE_KEY
  data/pull-secret.txt: PULL_SECRET

# Every name derives from this id: replacing it would rebuild the cluster.
guardrails:
  protect: [random_id.cluster]
