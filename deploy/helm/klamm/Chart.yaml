apiVersion: v2
name: klamm
description: A Klamm cluster, which serves Apache Kafka's clients, and the operator for its users and topics
type: application
version: 0.1.0
# A StatefulSet's first ordinal, which gives separate controllers their ids, is stable from 1.31 on.
kubeVersion: ">=1.31.0-0"
