#!/bin/sh
# A real script would ask Proxmox which node has room.
printf '{"name": "%s"}\n' "${PROXMOX_NODE:-pve1}"
