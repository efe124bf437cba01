# Strimzi's group and fields, so that its manifests apply. Where Strimzi's definition is installed, Helm leaves that one.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kafkatopics.kafka.strimzi.io
spec:
  group: kafka.strimzi.io
  scope: Namespaced
  names: {kind: KafkaTopic, listKind: KafkaTopicList, singular: kafkatopic, plural: kafkatopics, shortNames: [kt]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: &columns
        - {name: Cluster, type: string, jsonPath: '.metadata.labels.strimzi\.io/cluster'}
        - {name: Partitions, type: integer, jsonPath: .spec.partitions}
        - {name: Replicas, type: integer, jsonPath: .spec.replicas}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="NotReady")].reason'}
      schema: &schema
        openAPIV3Schema:
          type: object
          description: A topic of the cluster that the label strimzi.io/cluster names.
          properties:
            spec:
              type: object
              properties:
                topicName:
                  type: string
                  description: The topic's name, if it is not the resource's. It cannot be changed.
                partitions:
                  type: integer
                  minimum: 1
                  description: It can only grow. Without it, a new topic has the broker's default.
                replicas:
                  type: integer
                  minimum: 1
                  maximum: 32767
                  description: For an existing topic, change it with "klamm topic alter" first.
                config:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: All of the topic's own settings. One that is not here goes back to its default, unless that could lose records.
            status:
              type: object
              properties:
                topicName: {type: string, description: The topic that this resource manages.}
                topicId: {type: string, description: That topic's id.}
                observedGeneration: {type: integer, description: The generation that the conditions are about.}
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string}
    - name: v1beta2
      served: true
      storage: false
      subresources: {status: {}}
      additionalPrinterColumns: *columns
      schema: *schema
