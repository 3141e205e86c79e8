locals {
  cidr    = "10.2.0.0/24"
  servers = 3
}
