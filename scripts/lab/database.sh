# shellcheck shell=bash
# MariaDB, and each service's schema. Part of up.sh.

sql() { mariadb --no-defaults -S "$LAB/run/mysql.sock" -uroot -N "$@"; }

# manage MODULE SERVICE ARGS... runs a service's management command.
manage() { "${LAUNCH[@]}" "$1" --config-file "$LAB/etc/$2.conf" "${@:3}"; }

init_mariadb() {
  mariadb-install-db --no-defaults --datadir="$LAB/mysql" --skip-test-db \
    --auth-root-authentication-method=normal --innodb-log-file-size=16M
}

start_database() {
  once init_mariadb
  start mariadb /usr/sbin/mariadbd --no-defaults --user=root --datadir="$LAB/mysql" --tmpdir="$LAB/tmp" \
    --socket="$LAB/run/mysql.sock" --skip-networking --character-set-server=utf8 --max-connections=500 \
    --innodb-log-file-size=16M --innodb-flush-log-at-trx-commit=0 --innodb-flush-method=nosync \
    --debug-no-sync --innodb-file-per-table=0
  await mariadb sql -e 'select 1'
  local name
  for name in keystone placement glance neutron nova nova_api nova_cell0 cinder; do
    sql -e "create database if not exists $name"
  done
}

init_keystone() {
  local keys number
  for keys in fernet credential; do
    install -d -m 700 "$LAB/etc/$keys"
    for number in 0 1; do head -c32 /dev/urandom | base64 | tr '+/' '-_' | tr -d '\n' >"$LAB/etc/$keys/$number"; done
  done
  manage keystone.cmd.manage keystone db_sync
  manage keystone.cmd.manage keystone bootstrap --bootstrap-password "$PASSWORD" --bootstrap-region-id RegionOne \
    --bootstrap-public-url "$HOST:$KEYSTONE/v3" --bootstrap-internal-url "$HOST:$KEYSTONE/v3" \
    --bootstrap-admin-url "$HOST:$KEYSTONE_ADMIN/v3"
}

init_glance() { manage glance.cmd.manage glance db_sync; }
init_cinder() { manage cinder.cmd.manage cinder db sync; }
init_neutron() { manage neutron.db.migration.cli neutron upgrade heads; }

init_nova() {
  local nova=(manage nova.cmd.manage nova)
  "${nova[@]}" api_db sync
  "${nova[@]}" cell_v2 map_cell0 --database_connection "$(database_url nova_cell0)"
  [ -n "$(sql nova_api -e "select 1 from cell_mappings where name='cell1'")" ] || "${nova[@]}" cell_v2 create_cell --name cell1
  "${nova[@]}" db sync
}

# No agent runs. This row lets ML2 bind ports on the host "lab"; an unbound port puts its server in ERROR.
pretend_network_agent() {
  sql neutron <<'SQL'
insert into agents (id, agent_type, `binary`, topic, host, admin_state_up, created_at, started_at, heartbeat_timestamp, configurations)
values (uuid(), 'Open vSwitch agent', 'neutron-openvswitch-agent', 'N/A', 'lab', 1, utc_timestamp(), utc_timestamp(), utc_timestamp(),
        '{"tunnel_types": ["vxlan"], "bridge_mappings": {"public": "br-ex"}}')
on duplicate key update heartbeat_timestamp = utc_timestamp()
SQL
}
