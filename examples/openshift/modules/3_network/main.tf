terraform {
  required_providers {
    openstack = { source = "terraform-provider-openstack/openstack" }
  }
}

variable "cluster_id" { type = string }
variable "network_id" { type = string }
variable "masters" { type = number }
variable "workers" { type = number }

resource "openstack_networking_secgroup_v2" "nodes" {
  name = "${var.cluster_id}-nodes"
}

resource "openstack_networking_secgroup_rule_v2" "https" {
  security_group_id = openstack_networking_secgroup_v2.nodes.id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  port_range_min    = 443
  port_range_max    = 443
  remote_ip_prefix  = "0.0.0.0/0"
}

resource "openstack_networking_port_v2" "master" {
  count = var.masters

  name               = "${var.cluster_id}-master-${count.index}"
  network_id         = var.network_id
  security_group_ids = [openstack_networking_secgroup_v2.nodes.id]
}

resource "openstack_networking_port_v2" "worker" {
  count = var.workers

  name               = "${var.cluster_id}-worker-${count.index}"
  network_id         = var.network_id
  security_group_ids = [openstack_networking_secgroup_v2.nodes.id]
}

output "master_ports" { value = openstack_networking_port_v2.master[*].id }
output "worker_ports" { value = openstack_networking_port_v2.worker[*].id }
