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

locals {
  projects = {
    for name in fileset("resources/${var.cloudvps_region}/projects", "*.yaml") :
    trimsuffix(name, ".yaml") => yamldecode(file("resources/${var.cloudvps_region}/projects/${name}"))
  }
}

data "openstack_identity_role_v3" "role" {
  for_each = toset(flatten([for project in local.projects : values(project.members)]))

  name = each.key
}

data "openstack_identity_user_v3" "user" {
  for_each = toset(flatten([for project in local.projects : keys(project.members)]))

  name = each.key
}

module "project" {
  source   = "./modules/project"
  for_each = local.projects

  name          = each.key
  description   = each.value.description
  members       = each.value.members
  quotas        = try(each.value.quotas, {})
  default_rules = var.default_rules
  role_ids      = { for name, role in data.openstack_identity_role_v3.role : name => role.id }
  user_ids      = { for name, user in data.openstack_identity_user_v3.user : name => user.id }
}

resource "openstack_compute_flavor_v2" "public" {
  for_each = var.flavors

  name      = "${var.generation}.${each.key}"
  vcpus     = each.value.cores
  ram       = each.value.gigabytes * 1024
  disk      = each.value.disk
  is_public = true
}

resource "openstack_networking_network_v2" "services" {
  name        = "services-${var.generation}"
  description = "Shared services"
  shared      = true
}

resource "openstack_networking_subnet_v2" "services" {
  network_id = openstack_networking_network_v2.services.id
  cidr       = var.services_cidr
}
