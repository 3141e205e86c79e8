#!/usr/bin/env bash
# usage: test.sh [GO TEST FLAGS]
# Runs the lab's tests on a lab of their own, or on the running one that TOFUBOT_LAB names.
set -euo pipefail
. "$(dirname "$0")/common.sh"
cd "$SCRIPTS/../.."

# A failed run keeps the folder, for the services' logs.
# shellcheck disable=SC2317 # the trap calls it
finish() {
  if [ "$1" = 0 ]; then "$SCRIPTS/down.sh" "$TOFUBOT_LAB" --purge; return; fi
  "$SCRIPTS/down.sh" "$TOFUBOT_LAB"
  say "the logs are in $TOFUBOT_LAB/log"
}

if [ -z "${TOFUBOT_LAB:-}" ]; then
  "$SCRIPTS/install.sh"
  TOFUBOT_LAB=$(mktemp -d -t tofubot-lab.XXXXXX)
  touch "$TOFUBOT_LAB/.openstack-lab"
  trap 'finish $?' EXIT
  "$SCRIPTS/up.sh" "$TOFUBOT_LAB"
fi
# shellcheck source=/dev/null
. "$TOFUBOT_LAB/env"

# One package after the other: some of the first one's tests change the whole cloud.
status=0
go test -tags lab -count=1 -timeout 20m "$@" ./internal/openstack/... || status=1
# These mostly wait for the provider, which polls, so more of them run at once than there are cores.
go test -tags lab -count=1 -timeout 20m -parallel 6 -run '^TestLab' "$@" ./cmd/tofubot || status=1
exit $status
