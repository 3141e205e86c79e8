variable "bastion_ip" { type = string }
variable "node_ids" { type = list(string) }
variable "private_key" { type = string }
variable "pull_secret" { type = string }

resource "terraform_data" "install" {
  triggers_replace = var.node_ids
  input = {
    ssh    = var.private_key
    config = "bastion: ${var.bastion_ip}\npullSecret: '${trimspace(var.pull_secret)}'\n"
  }

  # A real cluster runs the installer on the bastion here, for about 40 minutes.
  provisioner "local-exec" {
    command     = "echo \"$CONFIG\""
    environment = { CONFIG = self.input.config }
  }
}
