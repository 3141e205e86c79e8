# Modèle à copier dans la variable CI/CD PROXMOX_TFVARS. Ne pas décommenter ici.
# api_token = "TOKEN"
# vms = [
#   { name = "control", address = "192.0.2.10", cores = 2, extra_users = [{ name = "ops", password = "PASSWORD" }] },
#   { name = "worker", address = "192.0.2.11", cores = 4, extra_users = [{ name = "ops", password = "PASSWORD" }] },
# ]
