terraform {
  required_providers {
    openstack = { source = "terraform-provider-openstack/openstack" }
  }
}

variable "cluster_id" { type = string }
variable "masters" { type = object({ flavor = string, image = string, count = number }) }
variable "workers" { type = object({ flavor = string, image = string, count = number }) }
variable "master_ports" { type = list(string) }
variable "worker_ports" { type = list(string) }

resource "openstack_compute_instance_v2" "master" {
  count = var.masters.count

  name        = "${var.cluster_id}-master-${count.index}"
  flavor_name = var.masters.flavor
  image_name  = var.masters.image

  network {
    port = var.master_ports[count.index]
  }
}

resource "openstack_compute_instance_v2" "worker" {
  count = var.workers.count

  name        = "${var.cluster_id}-worker-${count.index}"
  flavor_name = var.workers.flavor
  image_name  = var.workers.image

  network {
    port = var.worker_ports[count.index]
  }
}

output "ids" {
  value = concat(openstack_compute_instance_v2.master[*].id, openstack_compute_instance_v2.worker[*].id)
}
