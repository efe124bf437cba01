#!/bin/sh
# Starts a pod's node. Nothing here is templated: values arrive as variables and files, and so stay text.
set -eu

# The pods of a StatefulSet are all alike, so each finds out here whether it is one of the controllers.
role=$POD_ROLE
if [ "$KAFKA_NODE_ID" -lt "${VOTING_BROKERS:-0}" ]; then role=combined; fi
settings=/etc/klamm/settings/$role.properties

# The zone is a label of the pod, or else an init container has asked for it.
if [ "${KAFKA_BROKER_RACK-unused}" = "" ] && ! KAFKA_BROKER_RACK=$(cat /etc/klamm/zone/name 2>/dev/null); then
  echo "zones.enabled is set, but this pod has no label topology.kubernetes.io/zone, which Kubernetes copies from the node" \
    "from 1.35 on. If the chart was rendered for another version than the cluster's, give helm template --kube-version." >&2
  exit 1
fi

# A PLAIN listener's Secret has a file for each user. printf and export are built in, so no password is in any arguments.
for listener in ${PLAIN_LISTENERS:-}; do
  users=
  for file in "/etc/klamm/plain/$listener"/*; do
    [ -e "$file" ] || break
    users="$users \"user_${file##*/}\"=\"$(tr -d '\r\n' <"$file" | sed 's/["\\$]/\\&/g; s/{/\\{/g')\""
  done
  if [ -z "$users" ]; then
    echo "The Secret of the listener $listener has no users. It needs a key for each, with the password as its value." >&2
    exit 1
  fi
  export "KAFKA_LISTENER_NAME_${listener}_PLAIN_SASL_JAAS_CONFIG=org.apache.kafka.common.security.plain.PlainLoginModule required$users;"
done

# A node leaves a blank directory beside formatted ones offline, since it may be a disk that is not mounted. In a pod it
# can only be a new volume.
formatted=false blank=false
for volume in $LOG_VOLUMES; do
  if [ -e "/var/lib/klamm/$volume/klamm.meta" ]; then formatted=true; else blank=true; fi
done
if $formatted && $blank; then
  klamm format --config "$settings" || echo "The node starts without its blank volumes." >&2
fi

exec klamm serve "$settings"
