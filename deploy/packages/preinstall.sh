#!/bin/sh
# The group must exist before the settings file is unpacked.
set -e
getent group klamm >/dev/null || groupadd --system klamm
getent passwd klamm >/dev/null ||
  useradd --system --gid klamm --home-dir /var/lib/klamm --no-create-home --shell /usr/sbin/nologin klamm
