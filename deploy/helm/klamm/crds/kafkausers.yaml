# Strimzi's group and fields, so that its manifests apply. Where Strimzi's definition is installed, Helm leaves that one.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kafkausers.kafka.strimzi.io
spec:
  group: kafka.strimzi.io
  scope: Namespaced
  names: {kind: KafkaUser, listKind: KafkaUserList, singular: kafkauser, plural: kafkausers, shortNames: [ku]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: &columns
        - {name: Cluster, type: string, jsonPath: '.metadata.labels.strimzi\.io/cluster'}
        - {name: Authentication, type: string, jsonPath: .spec.authentication.type}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="NotReady")].reason'}
      schema: &schema
        openAPIV3Schema:
          type: object
          description: A user of the cluster that the label strimzi.io/cluster names.
          properties:
            spec:
              type: object
              properties:
                authentication:
                  type: object
                  description: Leave it out for a user who logs in by other means, and has only ACLs and quotas here.
                  required: [type]
                  properties:
                    type:
                      type: string
                      enum: [scram-sha-512, tls, tls-external]
                      description: A password, a certificate from cert-manager, or one from elsewhere for CN=NAME.
                    password:
                      type: object
                      description: Where a SCRAM password comes from. Without it, one is generated.
                      required: [valueFrom]
                      properties:
                        valueFrom:
                          type: object
                          required: [secretKeyRef]
                          properties:
                            secretKeyRef:
                              type: object
                              required: [name, key]
                              properties:
                                name: {type: string, description: A Secret of this namespace that has not the user's name.}
                                key: {type: string}
                                optional: {type: boolean, description: It has no effect.}
                    validityDays: {type: integer, minimum: 1, description: How long a certificate lasts; 365 without it.}
                    renewalDays: {type: integer, minimum: 1, description: How long before its end it is renewed; 30 without it.}
                authorization:
                  type: object
                  required: [type, acls]
                  properties:
                    type: {type: string, enum: [simple]}
                    acls:
                      type: array
                      description: All of the user's ACLs. One that is not here is deleted.
                      items:
                        type: object
                        required: [resource]
                        properties:
                          type: {type: string, enum: [allow, deny], description: Without it the rule allows.}
                          resource:
                            type: object
                            required: [type]
                            properties:
                              type: {type: string, enum: [topic, group, cluster, transactionalId]}
                              name: {type: string, description: 'A name, a prefix, or * for all. The cluster needs none.'}
                              patternType: {type: string, enum: [literal, prefix]}
                          host: {type: string, description: An address or a CIDR range. Without it the rule is for every host.}
                          operation: &operation
                            type: string
                            enum: [Read, Write, Create, Delete, Alter, Describe, ClusterAction, AlterConfigs, DescribeConfigs, IdempotentWrite, All]
                          operations: {type: array, items: *operation}
                quotas:
                  type: object
                  description: The user's limits on each broker. Each must be above 0.
                  properties:
                    producerByteRate: {type: integer, minimum: 0, description: Bytes a second.}
                    consumerByteRate: {type: integer, minimum: 0, description: Bytes a second.}
                    requestPercentage: {type: integer, minimum: 0, description: Percent of one core.}
                    controllerMutationRate: {type: number, minimum: 0, description: Partitions created or deleted in a second.}
                template:
                  type: object
                  properties:
                    secret:
                      type: object
                      properties:
                        metadata:
                          type: object
                          description: What the user's Secret carries besides the operator's own.
                          properties:
                            labels: {type: object, additionalProperties: {type: string}}
                            annotations: {type: object, additionalProperties: {type: string}}
            status:
              type: object
              properties:
                username: {type: string, description: The user's name in the cluster.}
                secret: {type: string, description: The Secret that has the user's credentials.}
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
