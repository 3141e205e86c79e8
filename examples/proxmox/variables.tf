variable "api_token" {
  type = string
}

variable "vms" {
  type = list(object({
    name        = string
    address     = string
    cores       = number
    extra_users = list(object({ name = string, password = string }))
  }))
}
