variable "cloudvps_region" {
  description = "The region's folder under resources, from the env file."
  type        = string
}

variable "services_cidr" {
  description = "The range of the shared services' network. It differs between the clouds."
  type        = string
}

variable "generation" {
  description = "The hardware generation, which starts each flavor's name."
  type        = string
  default     = "g4"
}

variable "flavors" {
  type = map(object({ cores = number, gigabytes = number, disk = number }))
  default = {
    small  = { cores = 1, gigabytes = 1, disk = 2 }
    medium = { cores = 2, gigabytes = 4, disk = 20 }
  }
}

variable "default_rules" {
  description = "What the default security group of every project admits."
  type        = map(object({ port = number, from = string }))
  default = {
    bastion = { port = 22, from = "172.20.0.0/28" }
  }
}
