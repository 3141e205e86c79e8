# shellcheck shell=bash
# Runs Ceph's S3 gateway on one monitor and one OSD, which keeps its data in memory. Part of up.sh.

CEPH_SETTINGS=(--conf "$LAB/etc/ceph.conf")

make_ceph() {
  local id monitor="[v2:$ADDRESS:$CEPH_MONITOR]"
  id=$(</proc/sys/kernel/random/uuid)
  mkdir -p "$LAB"/ceph/{mon,osd}
  cat >"$LAB/etc/ceph.conf" <<EOF
[global]
fsid = $id
mon host = $monitor
auth cluster required = none
auth service required = none
auth client required = none
ms mon client mode = crc
ms bind msgr1 = false
run dir = $LAB/run
log file = $LAB/log/ceph-\$name.log
mon cluster log file = $LAB/log/ceph-cluster.log
osd pool default size = 1
osd pool default pg num = 4
osd pool default pgp num = 4
osd crush chooseleaf type = 0
[mon]
mon data = $LAB/ceph/mon
mon data avail crit = 1
[osd]
public addr = $ADDRESS
cluster addr = $ADDRESS
osd data = $LAB/ceph/osd
osd objectstore = memstore
[client.rgw]
rgw frontends = beast endpoint=$ADDRESS:$CEPH
rgw thread pool size = 32
EOF
  monmaptool --create --clobber --fsid "$id" --addv a "$monitor" "$LAB/ceph/monmap"
  ceph-mon "${CEPH_SETTINGS[@]}" -i a --mkfs --monmap "$LAB/ceph/monmap"
}

make_ceph_osd() {
  timeout 300 ceph "${CEPH_SETTINGS[@]}" osd create
  ceph-osd "${CEPH_SETTINGS[@]}" -i 0 --mkfs
}

# Only a bucket's owner has rights in it. The other two get theirs from its policy.
make_ceph_users() {
  local user
  for user in owner staging-plan staging-apply; do
    radosgw-admin "${CEPH_SETTINGS[@]}" user create --uid $user --display-name $user --access-key "key-of-$user" --secret-key "lab-$user-secret"
  done
}

start_ceph() {
  # Its data does not outlast a stop, so each start makes a new cluster.
  alive ceph-mon || rm -rf "$LAB/ceph" "$LAB"/done/make_ceph*
  once make_ceph
  start ceph-mon ceph-mon "${CEPH_SETTINGS[@]}" -i a -f
  once make_ceph_osd
  start ceph-osd ceph-osd "${CEPH_SETTINGS[@]}" -i 0 -f
  start ceph-rgw radosgw "${CEPH_SETTINGS[@]}" -n client.rgw -f
  await ceph-rgw answers $CEPH
  once make_ceph_users
}
