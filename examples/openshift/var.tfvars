# Placeholders: the CI/CD variable CLOUD_TFVARS holds the real values.
auth_url                   = "<keystone-url>"
user_name                  = "<user-name>"
password                   = "<password>"
tenant_name                = "<project>"
rhel_subscription_password = "<subscription-password>"

domain_name    = "Default"
insecure       = false
cluster_prefix = "ocp"
network_name   = "cluster"

bastion = { flavor = "m1.small", image = "rhel-9" }
masters = { flavor = "m1.large", image = "rhcos", count = 1 }
workers = { flavor = "m1.small", image = "rhcos", count = 1 }
