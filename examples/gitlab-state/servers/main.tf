variable "tofubot_environment" {
  type = string
}

locals {
  # Your server, and your project's id or its path with %2F for each slash.
  project = "https://gitlab.example.com/api/v4/projects/42"
}

# The job's token logs in.
data "terraform_remote_state" "network" {
  backend = "http"
  config  = { address = "${local.project}/terraform/state/${var.tofubot_environment}--network" }
}

resource "terraform_data" "server" {
  input = cidrhost(data.terraform_remote_state.network.outputs.range, 10)
}
