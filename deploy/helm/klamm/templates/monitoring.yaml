{{- if .Values.serviceMonitor.enabled }}
{{- $user := print .Release.Name "-metrics" }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "klamm.metadata" (list . "" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "klamm.nodeSelector" . | nindent 6 }}
      app.kubernetes.io/component: nodes
  endpoints:
    - port: http
      interval: 30s
      # The alert rules take each job whose name begins with klamm for one cluster. A pod's name outlasts its address.
      relabelings:
        - {action: replace, targetLabel: job, replacement: klamm/{{ .Release.Namespace }}/{{ .Release.Name }}}
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_name]}
      {{- if .Values.security.enabled }}
      scheme: https
      tlsConfig:
        serverName: {{ .Release.Name }}-bootstrap
        ca: {secret: {name: {{ .Release.Name }}-cluster-ca, key: ca.crt}}
        cert: {secret: {name: {{ $user }}, key: tls.crt}}
        keySecret: {name: {{ $user }}, key: tls.key}
---
{{ include "klamm.certificate" (list . "-metrics" (dict "commonName" $user "usages" (list "digital signature" "client auth")
     "issuerRef" (dict "name" (print .Release.Name "-clients-ca")))) }}
      {{- end }}

{{- if and .Values.operator.enabled (eq (include "klamm.authorization" .) "simple") }}
---
{{- /* The CRD may be that of an older Strimzi. */}}
{{- $isOld := and (.Capabilities.APIVersions.Has "kafka.strimzi.io/v1beta2") (not (.Capabilities.APIVersions.Has "kafka.strimzi.io/v1")) }}
apiVersion: kafka.strimzi.io/{{ ternary "v1beta2" "v1" $isOld }}
kind: KafkaUser
metadata:
  {{- include "klamm.metadata" (list . "-metrics" (dict "strimzi.io/cluster" .Release.Name)) | nindent 2 }}
  # An uninstall takes the operator too, and nobody would be left to finish this user's deletion.
  annotations: {helm.sh/resource-policy: keep}
spec:
  authentication: {type: tls-external}
  authorization:
    type: simple
    acls:
      - {resource: {type: cluster}, operations: [Describe]}
      {{- range list "topic" "group" "transactionalId" }}
      - {resource: {type: {{ . }}, name: "*"}, operations: [Describe]}
      {{- end }}
{{- end }}
{{- end }}
