variable "name" {
  type = string
}

variable "description" {
  type = string
}

variable "members" {
  description = "The roles of each user."
  type        = map(list(string))
}

variable "quotas" {
  type = object({
    instances    = optional(number, 8)
    cores        = optional(number, 8)
    ram          = optional(number, 16384)
    volumes      = optional(number, 8)
    gigabytes    = optional(number, 80)
    floating_ips = optional(number, 1)
  })
}

variable "default_rules" {
  type = map(object({ port = number, from = string }))
}

variable "role_ids" {
  type = map(string)
}

variable "user_ids" {
  type = map(string)
}
