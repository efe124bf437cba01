#!/bin/sh
# At a removal dpkg says "remove", and rpm that 0 versions remain. An upgrade leaves the node running.
set -e
case $1 in
remove | 0) if [ -d /run/systemd/system ]; then systemctl disable --now klamm.service || true; fi ;;
esac
