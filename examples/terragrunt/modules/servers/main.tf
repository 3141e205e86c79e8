variable "network_id" {
  type = string
}

variable "servers" {
  type = number
}

resource "terraform_data" "server" {
  count = var.servers
  input = { name = "web-${count.index}", network = var.network_id }
}
