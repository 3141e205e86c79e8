# Machines d'un cluster Kubernetes. Les ressources terraform_data tiennent lieu de Proxmox, à l'essai.
terraform {
  required_providers {
    external = { source = "hashicorp/external" }
    local    = { source = "hashicorp/local" }
    null     = { source = "hashicorp/null" }
  }
}

locals {
  image_url = "https://images.example.org/debian-12.qcow2"
  vms       = { for vm in var.vms : vm.name => vm }
}

# Appelé dès le plan.
data "external" "node" {
  program = ["sh", "${path.module}/scripts/pick-node.sh"]
}

resource "terraform_data" "image" {
  triggers_replace = local.image_url
  input            = { url = local.image_url, authorization = "PVEAPIToken=${var.api_token}" }
}

resource "terraform_data" "template" {
  triggers_replace = terraform_data.image.id
}

resource "terraform_data" "vm" {
  for_each = local.vms

  triggers_replace = terraform_data.template.id
  input = {
    node    = data.external.node.result.name
    address = each.value.address
    cores   = each.value.cores
    users   = each.value.extra_users
  }
}

resource "null_resource" "accounts" {
  for_each = local.vms

  triggers = { vm = terraform_data.vm[each.key].id }

  # A real machine gets this through remote-exec.
  provisioner "local-exec" {
    command     = "echo \"chpasswd $ACCOUNTS\""
    environment = { ACCOUNTS = join(" ", [for user in each.value.extra_users : "${user.name}:${user.password}"]) }
  }
}

resource "local_file" "inventory" {
  filename = "${path.module}/inventory.ini"
  content = join("", [
    for vm in var.vms :
    "${vm.name} ansible_host=${vm.address} ansible_user=${vm.extra_users[0].name} ansible_ssh_pass=${vm.extra_users[0].password}\n"
  ])
}
