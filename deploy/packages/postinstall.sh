#!/bin/sh
# Nothing is started: a first start would found a cluster of one, and a cluster is restarted a node at a time.
set -e
[ -e /var/lib/klamm ] || install -d -o klamm -g klamm -m 750 /var/lib/klamm
if [ -d /run/systemd/system ]; then systemctl daemon-reload || true; fi
