terraform {
  required_providers {
    openstack = {
      source = "terraform-provider-openstack/openstack"
    }
  }
}

resource "openstack_identity_project_v3" "this" {
  name        = var.name
  description = var.description
}

locals {
  # Named directly, the project would put off the look-up below whenever it changes, and so replace every rule.
  id = openstack_identity_project_v3.this.id

  grants = merge([for user, roles in var.members : { for role in roles : "${user}/${role}" => { user = user, role = role } }]...)
}

resource "openstack_identity_role_assignment_v3" "member" {
  for_each = local.grants

  project_id = local.id
  user_id    = var.user_ids[each.value.user]
  role_id    = var.role_ids[each.value.role]
}

# The provider sends 0 for each limit that a quota set leaves out.
resource "openstack_compute_quotaset_v2" "this" {
  project_id           = local.id
  instances            = var.quotas.instances
  cores                = var.quotas.cores
  ram                  = var.quotas.ram
  key_pairs            = 100
  metadata_items       = 128
  server_groups        = 10
  server_group_members = 10
}

resource "openstack_blockstorage_quotaset_v3" "this" {
  project_id           = local.id
  volumes              = var.quotas.volumes
  gigabytes            = var.quotas.gigabytes
  snapshots            = 10
  backups              = 10
  backup_gigabytes     = 100
  groups               = 10
  per_volume_gigabytes = -1
}

resource "openstack_networking_quota_v2" "this" {
  project_id          = local.id
  floatingip          = var.quotas.floating_ips
  network             = 10
  subnet              = 10
  subnetpool          = 0
  port                = 100
  router              = 1
  rbac_policy         = 10
  security_group      = 40
  security_group_rule = 100
}

# Neutron makes this group itself.
data "openstack_networking_secgroup_v2" "default" {
  name      = "default"
  tenant_id = local.id
}

resource "openstack_networking_secgroup_rule_v2" "default" {
  for_each = var.default_rules

  tenant_id         = local.id
  security_group_id = data.openstack_networking_secgroup_v2.default.id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  port_range_min    = each.value.port
  port_range_max    = each.value.port
  remote_ip_prefix  = each.value.from
}
