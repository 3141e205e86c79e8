locals {
  cidr    = "10.1.0.0/24"
  servers = 1
}
