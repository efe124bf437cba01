#!/bin/sh
# The data stays, even at a purge, and so does the user who owns it.
set -e
if [ -d /run/systemd/system ]; then systemctl daemon-reload || true; fi
