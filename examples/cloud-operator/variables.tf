variable "cloudvps_region" {
  description = "The region's name, from the env file."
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
  type = map(object({ cores = number, gigabytes = number }))
  default = {
    small  = { cores = 1, gigabytes = 2 }
    medium = { cores = 2, gigabytes = 4 }
  }
}
