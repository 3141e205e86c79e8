clouds:
  tofu:
    interface: admin
    identity_api_version: 3
    auth:
      auth_url: https://keystone.staging.example.org:25357/v3
      username: tofuadmin
      password: PASSWORD
      project_name: admin
      user_domain_id: default
      project_domain_id: default
