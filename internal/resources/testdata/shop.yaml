apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: orders
  labels:
    strimzi.io/cluster: events
spec:
  topicName: Orders
  partitions: 3
  replicas: 1
  config:
    retention.ms: 6.048e+08
    retention.bytes: 9223372036854775807
    cleanup.policy: [delete, compact]
    min.cleanable.dirty.ratio: "0.50"
    preallocate: False
---
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaUser
metadata:
  name: shop
spec:
  authentication:
    type: scram-sha-512
    password:
      valueFrom:
        secretKeyRef: {name: passwords, key: shop}
  authorization:
    type: simple
    acls:
      - &orders
        resource: {type: topic, name: Orders}
        operations: [Write, Describe]
      - <<: *orders
        type: deny
        host: 10.0.0.0/8
        operations: [All]
      - resource: {type: transactionalId, name: shop-, patternType: prefix}
        operation: Write
      - resource: {type: cluster}
        operation: IdempotentWrite
  quotas:
    producerByteRate: 1048576
    controllerMutationRate: 0.5
---
apiVersion: v1
kind: Secret
metadata:
  name: passwords
data:
  shop: aHVudGVyMgo=
