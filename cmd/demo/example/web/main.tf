variable "server" {
  description = "A folder that stands in for the web server's disk."
  type        = string
}

variable "workers" {
  type = number
}

resource "random_password" "database" {
  length  = 24
  special = false
}

# This resource copies its input to its output, where the password is no longer marked sensitive.
resource "terraform_data" "database_user" {
  input = "postgres://web:${random_password.database.result}@10.0.2.5/web?pool=${var.workers}"
}

resource "local_file" "site" {
  filename = "${var.server}/site.conf"
  content  = <<-EOT
    listen 443
    workers ${var.workers}
  EOT
}

output "workers" {
  value = var.workers
}
