# No variable is marked sensitive, as in many real projects. tofubot knows the secrets by their names.
variable "auth_url" { type = string }
variable "user_name" { type = string }
variable "password" { type = string }
variable "tenant_name" { type = string }
variable "domain_name" { type = string }
variable "insecure" { type = bool }
variable "rhel_subscription_password" { type = string }

variable "cluster_prefix" { type = string }
variable "network_name" { type = string }
variable "bastion" { type = object({ flavor = string, image = string }) }
variable "masters" { type = object({ flavor = string, image = string, count = number }) }
variable "workers" { type = object({ flavor = string, image = string, count = number }) }
