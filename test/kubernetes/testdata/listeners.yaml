# Every kind of listener, with zones, two volumes and a ServiceMonitor.
zones: {enabled: true}
volumes: [{name: one, size: 1Gi}, {name: two, size: 1Gi, storageClassName: fast}]
serviceMonitor: {enabled: true}
security:
  authorization: {superUsers: [root]}
listeners:
  - {name: open, port: 9092, type: internal, tls: false}
  - {name: none, port: 9093, type: internal, tls: true, authentication: {type: none}}
  - {name: bare, port: 9094, type: internal, tls: false, authentication: {type: scram-sha-512}}
  - {name: scram, port: 9095, type: internal, tls: true, authentication: {type: scram-sha-512}}
  - {name: mtls, port: 9096, type: internal, tls: true, authentication: {type: mtls}}
  - {name: plain, port: 9097, type: internal, tls: true, authentication: {type: plain, secretName: passwords}}
  - name: oauth
    port: 9098
    type: internal
    tls: true
    authentication: &oauth
      type: oauth
      validIssuerUri: https://issuer.invalid/realm
      jwksEndpointUri: https://issuer.test:8443/keys
      jwksRefreshSeconds: 120
      checkAudience: true
      clientId: kafka
      userNameClaim: preferred_username
      fallbackUserNameClaim: sub
      maxSecondsWithoutReauthentication: 1800
      checkAccessTokenType: false
      tlsTrustedCertificates: [{secretName: issuer, certificate: root.pem}]
  - name: xnone
    port: 9100
    type: external
    tls: true
    authentication: {type: none}
    configuration: {bootstrap: {host: none.kafka.test}, hostTemplate: "none-{nodeId}.kafka.test", parentRefs: [{name: edge}]}
  - name: xscram
    port: 9101
    type: external
    tls: true
    authentication: {type: scram-sha-512}
    configuration: {bootstrap: {host: scram.kafka.test}, hostTemplate: "scram-{nodeId}.kafka.test", parentRefs: [{name: edge}]}
  - name: xmtls
    port: 9102
    type: external
    tls: true
    authentication: {type: mtls}
    configuration: {bootstrap: {host: mtls.kafka.test}, hostTemplate: "mtls-{nodeId}.kafka.test", parentRefs: [{name: edge}]}
  - name: xplain
    port: 9103
    type: external
    tls: true
    authentication: {type: plain, secretName: passwords}
    configuration: {bootstrap: {host: plain.kafka.test}, hostTemplate: "plain-{nodeId}.kafka.test", parentRefs: [{name: edge}]}
  - name: xoauth
    port: 9104
    type: external
    tls: true
    authentication: *oauth
    configuration: {bootstrap: {host: oauth.kafka.test}, hostTemplate: "oauth-{nodeId}.kafka.test", parentRefs: [{name: edge}]}
