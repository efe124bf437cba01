# The values that the other files leave out.
image: {repository: registry.example/klamm, tag: "1.0", pullPolicy: Always}
imagePullSecrets: [{name: registry}]
replicas: 5
resources: {limits: {memory: 8Gi}}
controllers: {replicas: 5}
volumes: [{name: "0", size: 1.5Ti, storageClassName: ""}]
listeners:
  - name: "1"
    port: 9094
    type: external
    tls: true
    authentication: {type: oauth, validIssuerUri: "https://idp.example", jwksEndpointUri: "https://idp.example/keys", checkAudience: false}
    configuration:
      bootstrap: {host: kafka.example}
      hostTemplate: "{nodeId}.kafka.example"
      advertisedPort: 9094
      parentRefs: [{name: edge, namespace: gateways, sectionName: kafka}]
      issuerRef: {kind: ClusterIssuer, name: public}
security:
  authorization: {type: opa}
config: {opa.authorizer.url: "http://opa:8181/v1/data/kafka/allow"}
tiering: {url: "s3://bucket/prefix", secretName: store}
operator: {deleteTopics: true}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
serviceAccount:
  annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::1:role/klamm"}
podLabels: {team: "007"}
podAnnotations: {note: "a: b\n{{ c }}"}
podSecurityContext: {runAsUser: null, runAsGroup: null, fsGroup: null}
priorityClassName: system-cluster-critical
nodeSelector: {disk: nvme}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels: {app.kubernetes.io/name: klamm}
