# Separate controllers in zones, a listener that only requireSASL closes, tiering, and a secret setting.
controllers: {separate: true}
zones: {enabled: true}
security: {requireSASL: true}
listeners: [{name: clients, port: 9092, type: internal, tls: true}]
tiering: {url: "file:///history"}
config: {remote.log.manager.task.interval.ms: 500}
extraVolumes: [{name: history, persistentVolumeClaim: {claimName: history}}]
extraVolumeMounts: [{name: history, mountPath: /history}]
env: [{name: KAFKA_DELEGATION_TOKEN_SECRET_KEY, valueFrom: {secretKeyRef: {name: tokens, key: key}}}]
