apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "klamm.metadata" (list . "-admin") | nindent 2 }}
data:
  {{- dict "admin.properties" (include "klamm.adminSettings" .) | toYaml | nindent 2 }}
