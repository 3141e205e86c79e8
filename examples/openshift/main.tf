# There is no backend block: tofubot adds one for TOFUBOT_STATE_BUCKET.
terraform {
  required_providers {
    openstack = { source = "terraform-provider-openstack/openstack", version = "~> 3.4" }
    random    = { source = "hashicorp/random", version = "~> 3.6" }
  }
}

provider "openstack" {
  auth_url    = var.auth_url
  user_name   = var.user_name
  password    = var.password
  tenant_name = var.tenant_name
  domain_name = var.domain_name
  insecure    = var.insecure
}

resource "random_id" "cluster" {
  byte_length = 2
  prefix      = "${var.cluster_prefix}-"
}

locals {
  private_key = file("${path.module}/data/id_rsa")
}

module "bastion" {
  source = "./modules/1_bastion"

  cluster_id                 = random_id.cluster.hex
  machine                    = var.bastion
  network_name               = var.network_name
  private_key                = local.private_key
  rhel_subscription_password = var.rhel_subscription_password
}

module "network" {
  source = "./modules/3_network"

  cluster_id = module.bastion.cluster_id
  network_id = module.bastion.network_id
  masters    = var.masters.count
  workers    = var.workers.count
}

module "nodes" {
  source = "./modules/4_nodes"

  cluster_id   = module.bastion.cluster_id
  masters      = var.masters
  workers      = var.workers
  master_ports = module.network.master_ports
  worker_ports = module.network.worker_ports
}

module "install" {
  source = "./modules/5_install"

  bastion_ip  = module.bastion.ip
  node_ids    = module.nodes.ids
  private_key = local.private_key
  pull_secret = file("${path.module}/data/pull-secret.txt")
}

output "cluster_id" {
  value = random_id.cluster.hex
}
