terraform {
  required_providers {
    openstack = {
      source  = "terraform-provider-openstack/openstack"
      version = "~> 3.4"
    }
  }

  # The endpoint, the region and the keys come from the env file. tofubot adds the bucket and what Ceph needs.
  backend "s3" {
    key = "cloud/terraform.tfstate"
  }
}

# OS_CLOUD and OS_REGION_NAME choose the cloud.
provider "openstack" {}

resource "openstack_compute_flavor_v2" "public" {
  for_each = var.flavors

  name      = "${var.generation}.${each.key}"
  vcpus     = each.value.cores
  ram       = each.value.gigabytes * 1024
  disk      = 20
  is_public = true
}

resource "openstack_networking_network_v2" "services" {
  name        = "services-${var.generation}"
  description = "Shared services in ${var.cloudvps_region}"
}

resource "openstack_networking_subnet_v2" "services" {
  network_id = openstack_networking_network_v2.services.id
  cidr       = var.services_cidr
}
