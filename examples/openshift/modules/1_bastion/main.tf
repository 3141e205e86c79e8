terraform {
  required_providers {
    openstack = { source = "terraform-provider-openstack/openstack" }
  }
}

variable "cluster_id" { type = string }
variable "machine" { type = object({ flavor = string, image = string }) }
variable "network_name" { type = string }
variable "private_key" { type = string }
variable "rhel_subscription_password" { type = string }

data "openstack_networking_network_v2" "cluster" {
  name = var.network_name
}

resource "openstack_compute_instance_v2" "bastion" {
  name        = "${var.cluster_id}-bastion"
  flavor_name = var.machine.flavor
  image_name  = var.machine.image

  network {
    uuid = data.openstack_networking_network_v2.cluster.id
  }
}

resource "terraform_data" "subscription" {
  triggers_replace = [openstack_compute_instance_v2.bastion.id]
  input = {
    ssh      = var.private_key
    register = "subscription-manager register --password ${var.rhel_subscription_password}"
  }

  # A real cluster runs the command on the bastion, with remote-exec.
  provisioner "local-exec" {
    command     = "echo \"$COMMAND\""
    environment = { COMMAND = self.input.register }
  }
}

output "cluster_id" { value = var.cluster_id }
output "network_id" { value = data.openstack_networking_network_v2.cluster.id }
output "ip" { value = openstack_compute_instance_v2.bastion.access_ip_v4 }
