# shellcheck shell=bash disable=SC2034
# Settings and process control that the lab's scripts share. The passwords are throwaway values.

SCRIPTS=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
# The cache holds programs only, never a lab's state.
CACHE=${LAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tofubot-lab}
# PostgreSQL refuses to run as root, and no other user can reach root's cache.
POSTGRES=/opt/tofubot-lab/postgres
# Another loopback address lets a second lab run beside the first.
ADDRESS=${LAB_ADDRESS:-127.0.0.1}
HOST=http://$ADDRESS
PASSWORD=labpass
KEYSTONE=15000 KEYSTONE_ADMIN=25357 GLANCE=15292 S3=15333 NEUTRON=15696 NOVA=15774 CINDER=15776 PLACEMENT=15778
CEPH=15480 CEPH_MONITOR=15481 DYNAMODB=15567

say() { echo "lab [${SECONDS}s] $*"; }
die() { echo "lab: $*" >&2; exit 1; }

# alive NAME. Process ids get reused, so one is ours only while its command line names the lab.
alive() { [ -f "$LAB/run/$1.pid" ] && grep -qaF "$LAB/" "/proc/$(<"$LAB/run/$1.pid")/cmdline" 2>/dev/null; }

# start NAME COMMAND... gives the command a process group of its own, since Neutron forks workers.
start() {
  local name=$1; shift
  alive "$name" && return
  (cd "$LAB/run" || exit; setsid "$@" >>"$LAB/log/$name.log" 2>&1 </dev/null & echo $! >"$name.pid")
}

stop() {
  if alive "$1"; then
    local group; group=-$(<"$LAB/run/$1.pid")
    kill -- "$group"
    for _ in $(seq 100); do alive "$1" || break; sleep 0.1; done
    if alive "$1"; then kill -9 -- "$group"; fi
  fi
  rm -f "$LAB/run/$1.pid"
}

# await NAME COMMAND... repeats the command until it succeeds, and gives up early if NAME died.
await() {
  local name=$1 end=$((SECONDS + 600)); shift
  until "$@" >/dev/null 2>&1; do
    sleep 0.5
    if ! alive "$name" || ((SECONDS > end)); then die "$name did not start; see $LAB/log/$name.log"; fi
  done
}

# once FUNCTION runs a set-up step that no earlier start has finished. The subshell keeps errexit on.
once() {
  [ -f "$LAB/done/$1" ] && return
  set +e; (set -e; "$1") >>"$LAB/log/$1.log" 2>&1; local status=$?; set -e
  [ $status = 0 ] || die "$1 failed; see $LAB/log/$1.log"
  touch "$LAB/done/$1"
}

answers() { curl -s -m 5 -o /dev/null "$HOST:$1/"; }
