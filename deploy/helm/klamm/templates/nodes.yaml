# No node gets its token. Its annotations can give the nodes a cloud identity.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "klamm.metadata" (list . "-nodes") | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false

{{- range $pool := include "klamm.pools" . | fromJsonArray }}
{{- $selector := set (include "klamm.nodeSelector" $ | fromYaml) "app.kubernetes.io/component" .role }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "klamm.metadata" (list $ .suffix) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "klamm.metadata" (list $ .suffix) | nindent 2 }}
  annotations:
    klamm.io/node-tls: {{ include "klamm.nodeTLS" $ | default "false" | quote }}
spec:
  serviceName: {{ $.Release.Name }}-nodes
  replicas: {{ .replicas }}
  {{- with .first }}
  ordinals: {start: {{ . }}}
  {{- end }}
  # No node is ready before there is a quorum.
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (dict) $selector $.Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (include "klamm.startFiles" (list $ .) | fromYaml) $.Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "klamm.nodePod" (list $ $pool $selector) | nindent 6 }}
  volumeClaimTemplates:
    {{- range .volumes }}
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: {{ .name | quote }}
        # Claim templates cannot be edited, so the API server too refuses other controllers.
        annotations:
          klamm.io/controllers: {{ include "klamm.quorum" $ | quote }}
          klamm.io/first-volume: {{ (first $pool.volumes).name | quote }}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ .size | quote }}}
        {{- if hasKey . "storageClassName" }}
        storageClassName: {{ .storageClassName | quote }}
        {{- end }}
    {{- end }}
{{- end }}
