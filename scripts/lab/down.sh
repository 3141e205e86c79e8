#!/usr/bin/env bash
# usage: down.sh DIR [--purge]
# Stops what up.sh started. With --purge it also deletes DIR.
set -euo pipefail
. "$(dirname "$0")/common.sh"
LAB=$(realpath -m "${1:?usage: down.sh DIR [--purge]}")

[ -e "$LAB" ] || exit 0
[ -f "$LAB/.openstack-lab" ] || die "$LAB is not a lab; name the folder that up.sh was given"
for service in nova cinder neutron glance placement keystone s3 dynamodb ceph-rgw; do stop $service & done
wait
stop ceph-osd
stop ceph-mon
stop mariadb
if [ "${2:-}" = --purge ]; then rm -rf "$LAB"; fi
