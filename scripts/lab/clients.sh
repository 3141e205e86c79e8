# shellcheck shell=bash
# Writes what the lab's clients read: clouds.yaml, the tool's configuration, and env. Part of up.sh.

# password_cloud USER PROJECT
password_cloud() { cat <<EOF
  $1:
    region_name: RegionOne
    identity_api_version: 3
    auth:
      auth_url: $HOST:$KEYSTONE/v3
      username: $1
      password: $PASSWORD
      project_name: $2
      user_domain_name: Default
      project_domain_name: Default
EOF
}

# credential_cloud NAME ROLES
credential_cloud() {
  local id; id=$(application_credential "$1" "$2")
  cat <<EOF
  $1:
    region_name: RegionOne
    auth_type: v3applicationcredential
    auth:
      auth_url: $HOST:$KEYSTONE/v3
      application_credential_id: "$id"
      application_credential_secret: lab-$1-secret
EOF
}

write_clouds() {
  echo clouds:
  password_cloud admin admin
  password_cloud member demo
  password_cloud reader demo
  credential_cloud plan '[{"name":"reader"}]'
  credential_cloud apply '[{"name":"member"},{"name":"reader"}]'
  cat <<EOF
  tofu:
    region_name: RegionOne
    interface: admin
    identity_api_version: 3
    auth:
      auth_url: $HOST:$KEYSTONE_ADMIN/v3
      username: tofuadmin
      password: $PASSWORD
      project_name: admin
      user_domain_id: default
      project_domain_id: default
EOF
}

write_client_files() {
  write_clouds >"$LAB/etc/clouds.yaml"
  cat >"$LAB/etc/tofurc" <<EOF
disable_checkpoint = true
provider_installation {
  filesystem_mirror { path = "$CACHE/mirror" }
}
EOF
  cat >"$LAB/env" <<EOF
export TOFUBOT_LAB="$LAB" LAB_MIRROR="$CACHE/mirror" LAB_POSTGRES="$POSTGRES"
export PATH="$CACHE/tools/bin:$CACHE/node/bin:\$PATH:$CACHE/terraform/bin"
export TF_CLI_CONFIG_FILE="$LAB/etc/tofurc" CHECKPOINT_DISABLE=1
export OS_CLIENT_CONFIG_FILE="$LAB/etc/clouds.yaml" OS_CLOUD=member # or admin, reader, plan, apply, tofu
export AWS_EC2_METADATA_DISABLED=true AWS_REGION=us-east-1 AWS_ENDPOINT_URL=$HOST:$S3 AWS_ENDPOINT_URL_S3=$HOST:$S3
export LAB_CEPH=$HOST:$CEPH LAB_AWS="$CACHE/aws/bin" AWS_ENDPOINT_URL_DYNAMODB=$HOST:$DYNAMODB
export AWS_ACCESS_KEY_ID=labrw AWS_SECRET_ACCESS_KEY=labrwsecret # read-only: labro, labrosecret
EOF
}
