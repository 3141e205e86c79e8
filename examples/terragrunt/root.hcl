locals {
  environment = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals
}

remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config = {
    bucket       = "tfstate"
    key          = "${path_relative_to_include()}/terraform.tfstate"
    region       = get_env("AWS_REGION", "us-east-1")
    endpoints    = { s3 = get_env("AWS_ENDPOINT_URL_S3", "https://s3.example.org") }
    use_lockfile = true

    use_path_style              = true
    skip_credentials_validation = true
    skip_region_validation      = true
    skip_requesting_account_id  = true
    skip_s3_checksum            = true
  }
}

inputs = local.environment
