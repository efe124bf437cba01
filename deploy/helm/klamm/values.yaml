# docs/kubernetes.md explains these values, and values.schema.json holds their rules.

image:
  repository: klamm
  tag: latest
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Brokers. Drain one before taking it away.
replicas: 3
resources:
  requests: {cpu: 500m, memory: 1Gi}
# A claim for each broker from each item, which may also have a storageClassName. Each is a log directory.
volumes:
  - {name: data, size: 100Gi}

controllers:
  # Neither of these two can change once the cluster exists.
  replicas: 3
  # With false, the first brokers are the controllers too. With true, controllers get pods of their own, as below.
  separate: false
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  volume: {size: 5Gi}

zones:
  # Spreads the pods over zones, and makes each broker's zone its broker.rack.
  enabled: false

listeners:
  - name: clients
    port: 9092
    type: internal
    tls: true
    authentication: {type: scram-sha-512}

security:
  # With false, for development, nothing has TLS, a login or an ACL, and cert-manager is not needed.
  enabled: true
  # Whether nodes call each other by mutual TLS.
  nodeTLS: true
  # Whether listeners that have no authentication demand SCRAM-SHA-512.
  requireSASL: false
  authorization:
    # simple (ACLs), opa or none
    type: simple
    # Names without "User:", such as admin or CN=admin.
    superUsers: []

tiering:
  # Such as s3://bucket/prefix. Empty turns tiered storage off.
  url: ""
  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  secretName: ""

# Any other setting of the nodes, such as log.retention.hours: 24.
config: {}
# Variables of the nodes, as in a container. Secret settings go here, as KAFKA_* with valueFrom.
env: []
extraVolumes: []
extraVolumeMounts: []

operator:
  enabled: true
  # Whether deleting a KafkaTopic deletes the topic and its records.
  deleteTopics: false
  resources:
    requests: {cpu: 50m, memory: 128Mi}

serviceMonitor:
  enabled: false
  labels: {}

serviceAccount:
  annotations: {}
podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
