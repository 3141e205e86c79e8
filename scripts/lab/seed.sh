# shellcheck shell=bash
# Fills the cloud through its APIs: the catalog, users, flavors, an image, a network, a bucket. Part of up.sh.

# token USER PROJECT
token() {
  jq -n --arg user "$1" --arg project "$2" --arg password "$PASSWORD" '{id: "default"} as $domain | {auth: {
      identity: {methods: ["password"], password: {user: {name: $user, $domain, $password}}},
      scope: {project: {name: $project, $domain}}}}' |
    curl -fsS -o /dev/null -w '%header{x-subject-token}' --json @- "$HOST:$KEYSTONE/v3/auth/tokens"
}

# api METHOD PORT/PATH [BODY]
api() { curl -sS --fail-with-body -m 120 -X "$1" -H "X-Auth-Token: $TOKEN" ${3:+--json "$3"} "$HOST:$2"; }

# find_id PORT/COLLECTION QUERY
find_id() { api GET "$1?$2" | jq -er 'first(.[] | arrays | .[0].id) // empty'; }

# ensure PORT/COLLECTION QUERY BODY prints the id of the object, which it creates if the query finds none.
ensure() { find_id "$1" "$2" || api POST "$1" "$3" | jq -er '.id // .[].id'; }

seed_catalog() {
  local service type name url id interface
  for service in "compute nova $NOVA/v2.1" "network neutron $NEUTRON" "image glance $GLANCE" \
    "placement placement $PLACEMENT" "volumev3 cinderv3 $CINDER/v3/%(project_id)s"; do
    read -r type name url <<<"$service"
    id=$(ensure "$KEYSTONE/v3/services" "type=$type" '{"service":{"type":"'"$type"'","name":"'"$name"'"}}')
    for interface in public internal admin; do
      ensure "$KEYSTONE/v3/endpoints" "service_id=$id&interface=$interface" \
        '{"endpoint":{"service_id":"'"$id"'","interface":"'$interface'","region_id":"RegionOne","url":"'"$HOST:$url"'"}}'
    done
  done
}

# add_user NAME PROJECT ROLE...
add_user() {
  local user project role
  user=$(ensure "$KEYSTONE/v3/users" "name=$1" '{"user":{"name":"'"$1"'","domain_id":"default","password":"'"$PASSWORD"'"}}')
  project=$(ensure "$KEYSTONE/v3/projects" "name=$2" '{"project":{"name":"'"$2"'","domain_id":"default"}}')
  for role in "${@:3}"; do
    api PUT "$KEYSTONE/v3/projects/$project/users/$user/roles/$(find_id "$KEYSTONE/v3/roles" "name=$role")"
  done
}

seed_users() {
  add_user member demo member reader
  add_user reader demo reader
  ensure "$KEYSTONE/v3/roles" name=auditor '{"role":{"name":"auditor"}}'
  add_user tofuadmin admin admin member reader auditor
}

# application_credential NAME ROLES prints the id of that credential of the user "member".
application_credential() {
  local user; user=$(find_id "$KEYSTONE/v3/users" name=member)
  TOKEN=$(token member demo) ensure "$KEYSTONE/v3/users/$user/application_credentials" "name=$1" \
    '{"application_credential":{"name":"'"$1"'","secret":"lab-'"$1"'-secret","roles":'"$2"'}}'
}

seed_compute() {
  local flavor name cores ram disk image
  manage nova.cmd.manage nova cell_v2 discover_hosts
  for flavor in "m1.small 1 512 1" "m1.large 4 4096 10"; do
    read -r name cores ram disk <<<"$flavor"
    api GET "$NOVA/v2.1/flavors/$name" || api POST "$NOVA/v2.1/flavors" \
      '{"flavor":{"id":"'"$name"'","name":"'"$name"'","vcpus":'"$cores"',"ram":'"$ram"',"disk":'"$disk"'}}'
  done
  image=$(ensure "$GLANCE/v2/images" name=lab-image '{"name":"lab-image","visibility":"public","disk_format":"raw","container_format":"bare"}')
  [ "$(api GET "$GLANCE/v2/images/$image" | jq -r .status)" = active ] || head -c 65536 /dev/zero |
    curl -fsS -X PUT -H "X-Auth-Token: $TOKEN" -H 'Content-Type: application/octet-stream' --data-binary @- "$HOST:$GLANCE/v2/images/$image/file"
}

seed_network() {
  local network
  network=$(ensure "$NEUTRON/v2.0/networks" name=public \
    '{"network":{"name":"public","router:external":true,"provider:network_type":"flat","provider:physical_network":"public"}}')
  ensure "$NEUTRON/v2.0/subnets" name=public \
    '{"subnet":{"name":"public","network_id":"'"$network"'","ip_version":4,"cidr":"203.0.113.0/24","enable_dhcp":false}}'
}

seed_bucket() {
  local bucket=(curl -fsS --aws-sigv4 aws:amz:us-east-1:s3 -u labrw:labrwsecret -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$HOST:$S3/tfstate")
  "${bucket[@]}" -I || "${bucket[@]}" -X PUT
}
