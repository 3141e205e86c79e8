# As tofuadmin: openstack application credential create --role reader --role auditor tofubot-plan
clouds:
  tofu:
    interface: admin
    auth_type: v3applicationcredential
    auth:
      auth_url: https://keystone.staging.example.org:25357/v3
      application_credential_id: CREDENTIAL-ID
      application_credential_secret: CREDENTIAL-SECRET
