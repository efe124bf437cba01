{{- if include "klamm.asksForZone" . }}
{{- $name := printf "klamm:%s:%s" .Release.Namespace .Release.Name | quote }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "klamm.nodeSelector" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "klamm.nodeSelector" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ .Release.Name }}-nodes, namespace: {{ .Release.Namespace | quote }}}]
{{- end }}
