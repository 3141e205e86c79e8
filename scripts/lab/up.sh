#!/usr/bin/env bash
# usage: up.sh DIR
# Starts OpenStack, two S3 services and a DynamoDB on loopback, with their state in DIR. Safe to run again.
set -euo pipefail
. "$(dirname "$0")/common.sh"
LAB=$(realpath -m "${1:?usage: up.sh DIR}")

[ -x "$CACHE/tools/bin/weed" ] || die "the programs are missing; run $SCRIPTS/install.sh"
[ -z "$(ls -A "$LAB" 2>/dev/null)" ] || [ -f "$LAB/.openstack-lab" ] || die "$LAB is not empty and not a lab; name another folder"
if ! alive keystone && answers $KEYSTONE; then
  die "$HOST:$KEYSTONE is taken; stop the other lab with down.sh, or set LAB_ADDRESS=127.0.0.2"
fi
mkdir -p "$LAB"/{etc,run,log,done,lock,tmp,images,s3,nova/instances,cinder,neutron}
touch "$LAB/.openstack-lab"
unset "${!OS_@}"
export LAB_ADDRESS=$ADDRESS

# The copy puts the lab's folder in each command line, which `alive` looks for.
cp "$SCRIPTS/launch.py" "$LAB/etc/"
LAUNCH=(/usr/bin/python3 -W ignore "$LAB/etc/launch.py") # Debian's Python, not the first on the path

. "$SCRIPTS/configure.sh"
. "$SCRIPTS/database.sh"
. "$SCRIPTS/ceph.sh"
. "$SCRIPTS/seed.sh"
. "$SCRIPTS/clients.sh"

start s3 "$CACHE/tools/bin/weed" -logtostderr server -dir="$LAB/s3" -ip="$ADDRESS" -ip.bind="$ADDRESS" \
  -master.port=15933 -master.peers=none -master.volumeSizeLimitMB=64 -master.telemetry=false \
  -volume.port=15080 -volume.max=200 -volume.preStopSeconds=0 \
  -filer.port=15888 -filer.localSocket="$LAB/run/filer.sock" \
  -s3 -s3.port=$S3 -s3.port.iceberg=0 -s3.localSocket="$LAB/run/s3.sock" -s3.config="$LAB/etc/s3.json"
start dynamodb "$CACHE/node/bin/node" "$CACHE/node/bin/dynalite" --host "$ADDRESS" --port $DYNAMODB --createTableMs 0 --path "$LAB/dynamodb"
start_ceph & ceph=$!
start_database
say "the database is up"

schemas=()
for service in neutron nova glance cinder; do once init_$service & schemas+=($!); done
once init_keystone
start keystone env OS_KEYSTONE_CONFIG_DIR="$LAB/etc" "${LAUNCH[@]}" keystone $KEYSTONE,$KEYSTONE_ADMIN
await keystone answers $KEYSTONE
TOKEN=$(token admin admin)
once seed_catalog
once seed_users
say "Keystone is up"

start placement env OS_PLACEMENT_CONFIG_DIR="$LAB/etc" "${LAUNCH[@]}" placement $PLACEMENT
for schema in "${schemas[@]}"; do wait "$schema"; done
pretend_network_agent
start neutron "${LAUNCH[@]}" neutron.cmd.eventlet.server --config-file "$LAB/etc/neutron.conf"
start glance "${LAUNCH[@]}" glance.cmd.api --config-file "$LAB/etc/glance.conf"
start cinder "${LAUNCH[@]}" cinder --config-file "$LAB/etc/cinder.conf"
await placement answers $PLACEMENT
start nova "${LAUNCH[@]}" nova --config-file "$LAB/etc/nova.conf"
await nova answers $NOVA
await neutron answers $NEUTRON
await glance answers $GLANCE
await cinder answers $CINDER
await s3 answers $S3
await dynamodb answers $DYNAMODB
wait $ceph
say "the services are up"

once seed_compute
once seed_network
once seed_bucket
write_client_files
say "ready: . $LAB/env"
