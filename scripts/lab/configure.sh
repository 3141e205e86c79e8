# shellcheck shell=bash
# Writes the services' configuration files. Part of up.sh.

SHARE=$CACHE/debs/x/usr/share

database_url() { echo "mysql+pymysql://root@localhost/$1?unix_socket=$LAB/run/mysql.sock&charset=utf8"; }

service_login() { cat <<EOF
[$1]
auth_type = password
auth_url = $HOST:$KEYSTONE/v3
username = admin
password = $PASSWORD
project_name = admin
user_domain_id = default
project_domain_id = default
region_name = RegionOne
EOF
}

# The services run with the example's recipe for a read-only operator, so that the tests try those very files.
POLICY=$SCRIPTS/../../examples/cloud-operator/policy

# shared_settings NEW_POLICY [POLICY_FILE]
shared_settings() { cat <<EOF
$(service_login keystone_authtoken)
www_authenticate_uri = $HOST:$KEYSTONE/v3
interface = public
service_token_roles = admin
service_token_roles_required = true
[oslo_concurrency]
lock_path = $LAB/lock
[oslo_policy]
# Without this, Zed lets any role on a project (reader too) write to it.
enforce_new_defaults = $1
${2:+policy_file = $POLICY/$2}
[oslo_messaging_notifications]
driver = noop
EOF
}

cat >"$LAB/etc/keystone.conf" <<EOF
[database]
connection = $(database_url keystone)
[oslo_policy]
policy_file = $POLICY/keystone.yaml
[identity]
password_hash_rounds = 4
[cache]
enabled = true
backend = dogpile.cache.memory
[fernet_tokens]
key_repository = $LAB/etc/fernet
[fernet_receipts]
key_repository = $LAB/etc/fernet
[credential]
key_repository = $LAB/etc/credential
[oslo_messaging_notifications]
driver = noop
transport_url = fake:/
EOF

cat >"$LAB/etc/placement.conf" <<EOF
[placement_database]
connection = $(database_url placement)
sync_on_startup = true
$(shared_settings false)
EOF

cat >"$LAB/etc/glance.conf" <<EOF
[DEFAULT]
bind_host = $ADDRESS
bind_port = $GLANCE
workers = 0
transport_url = fake:/
enabled_backends = file:file
enforce_secure_rbac = true
[database]
connection = $(database_url glance)
[paste_deploy]
flavor = keystone
config_file = $SHARE/glance-common/glance-api-paste.ini
[glance_store]
default_backend = file
[file]
filesystem_store_datadir = $LAB/images/store
[os_glance_staging_store]
filesystem_store_datadir = $LAB/images/staging
[os_glance_tasks_store]
filesystem_store_datadir = $LAB/images/tasks
$(shared_settings true)
EOF

cat >"$LAB/etc/neutron.conf" <<EOF
[DEFAULT]
bind_host = $ADDRESS
bind_port = $NEUTRON
api_workers = 0
rpc_workers = 0
rpc_state_report_workers = 0
transport_url = fake:/
state_path = $LAB/neutron
api_paste_config = $SHARE/neutron-common/api-paste.ini
core_plugin = ml2
service_plugins = router
router_auto_schedule = false
network_auto_schedule = false
dhcp_agent_notification = false
notify_nova_on_port_status_changes = false
notify_nova_on_port_data_changes = false
agent_down_time = 2000000
[database]
connection = $(database_url neutron)
[ml2]
type_drivers = flat,vxlan
tenant_network_types = vxlan
mechanism_drivers = openvswitch
extension_drivers = port_security
[ml2_type_vxlan]
vni_ranges = 1:500
$(service_login nova)
$(service_login placement)
$(shared_settings true neutron.yaml)
EOF

cat >"$LAB/etc/nova.conf" <<EOF
[DEFAULT]
host = lab
my_ip = $ADDRESS
osapi_compute_listen = $ADDRESS
osapi_compute_listen_port = $NOVA
enabled_apis = osapi_compute
transport_url = fake:/
state_path = $LAB/nova
compute_driver = fake.FakeDriver
allow_resize_to_same_host = true
vif_plugging_is_fatal = false
vif_plugging_timeout = 0
[wsgi]
api_paste_config = $SHARE/nova-common/api-paste.ini
[api_database]
connection = $(database_url nova_api)
[database]
connection = $(database_url nova)
[vnc]
enabled = false
[filter_scheduler]
track_instance_changes = false
$(service_login placement)
$(service_login neutron)
$(service_login cinder)
$(service_login service_user)
send_service_user_token = true
$(shared_settings true nova.yaml)
EOF

cat >"$LAB/etc/cinder.conf" <<EOF
[DEFAULT]
host = lab
my_ip = $ADDRESS
osapi_volume_listen = $ADDRESS
osapi_volume_listen_port = $CINDER
transport_url = fake:/
state_path = $LAB/cinder
api_paste_config = $SHARE/cinder-common/api-paste.ini
resource_query_filters_file = $CACHE/debs/x/etc/cinder/resource_filters.json
enabled_backends = fake
# A process reports the heartbeat of only one service, so the backend would count as down after a minute.
service_down_time = 31536000
[fake]
volume_driver = cinder.tests.fake_driver.FakeLoggingVolumeDriver
volume_backend_name = fake
target_helper = fake
[database]
connection = $(database_url cinder)
[coordination]
backend_url = file://$LAB/lock
$(service_login nova)
$(shared_settings true cinder.yaml)
EOF

cat >"$LAB/etc/s3.json" <<EOF
{"identities": [
 {"name": "rw", "credentials": [{"accessKey": "labrw", "secretKey": "labrwsecret"}], "actions": ["Admin", "Read", "Write", "List", "Tagging"]},
 {"name": "ro", "credentials": [{"accessKey": "labro", "secretKey": "labrosecret"}], "actions": ["Read", "List"]}]}
EOF
