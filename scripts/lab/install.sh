#!/usr/bin/env bash
# Installs what the lab needs and does not have yet. Needs Debian 12, root, micromamba and Go.
set -euo pipefail
. "$(dirname "$0")/common.sh"

OPENSTACK_PROVIDER=3.4.0
GITLAB_CI_LOCAL=4.75
DYNALITE=4.0.0

# Of OpenStack and MariaDB only python3-* and *-core packages, which ask nothing. No package may start anything.
debian_packages() {
  local packages=(python3-{keystone,nova,neutron,cinder,glance,placement,pymysql} mariadb-{server,client}-core ceph-{mon,osd,common} radosgw curl jq rsync)
  [ "$(dpkg-query -W -f '${db:Status-Status}\n' "${packages[@]}" 2>/dev/null | grep -cx installed)" != ${#packages[@]} ] || return 0
  if [ ! -e /usr/sbin/policy-rc.d ]; then
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin /usr/sbin/policy-rc.d
    trap 'rm -f /usr/sbin/policy-rc.d' EXIT
  fi
  apt-get update
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "${packages[@]}"
}

# The services' paste files ship in *-common, which is unpacked because installing it makes users and units.
paste_files() {
  [ ! -f "$CACHE/debs/x/usr/share/nova-common/api-paste.ini" ] || return 0
  mkdir -p "$CACHE/debs" && cd "$CACHE/debs"
  apt-get update
  apt-get download {cinder,glance,neutron,nova}-common
  for package in *.deb; do dpkg -x "$package" x; done
}

# conda PROOF FOLDER PACKAGE... installs the packages unless the folder holds the file PROOF.
conda() { [ -e "$CACHE/$2/$1" ] || micromamba create -q -y -p "$CACHE/$2" -c conda-forge "${@:3}"; }

# from_npm PROGRAM VERSION
from_npm() {
  [ -x "$CACHE/node/bin/$1" ] || PATH=$CACHE/node/bin:$PATH npm install --global --prefix "$CACHE/node" --ignore-scripts --no-audit --no-fund "$1@$2"
}

programs() {
  conda bin/weed tools opentofu=1.11.5 seaweedfs=4.18
  command -v terraform || conda bin/terraform terraform terraform=1.11.4
  conda bin/node node nodejs=22
  conda bin/aws aws awscli=2
  [ -x $POSTGRES/bin/postgres ] || (umask 022 && micromamba create -q -y -p $POSTGRES -c conda-forge postgresql=18)
  from_npm gitlab-ci-local $GITLAB_CI_LOCAL
  from_npm dynalite $DYNALITE
}

openstack_provider() {
  local name=terraform-provider-openstack
  [ -x "$CACHE/gobin/$name" ] || GOBIN=$CACHE/gobin go install "github.com/$name/$name/v3@v$OPENSTACK_PROVIDER"
}

# OpenTofu and Terraform look for the same provider under different host names.
mirror() {
  conda conda-meta/history providers terraform-provider-{random,local,null,external}
  local name=terraform-provider-openstack host folder
  for host in registry.opentofu.org registry.terraform.io; do
    folder=$CACHE/mirror/$host/$name/openstack/$OPENSTACK_PROVIDER/$(go env GOOS)_$(go env GOARCH)
    mkdir -p "$folder"
    ln -f "$CACHE/gobin/$name" "$folder/${name}_v$OPENSTACK_PROVIDER"
    cp -rLln "$CACHE"/providers/plugins/*/hashicorp "$CACHE/mirror/$host/"
  done
}

# step FUNCTION... runs the functions in order, and shows their output only if one fails.
step() {
  local log=$CACHE/$1.log status
  set +e; (set -e; for function; do "$function"; done) >"$log" 2>&1; status=$?; set -e
  [ $status = 0 ] || { tail -n 30 "$log" >&2; die "installing failed; see $log"; }
}

mkdir -p "$CACHE"
say "installing into $CACHE (about five minutes the first time)"
step debian_packages paste_files & debian=$!
step openstack_provider & provider=$!
step programs
wait $debian
wait $provider
step mirror
