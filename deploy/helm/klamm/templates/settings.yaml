apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "klamm.metadata" (list . "-settings") | nindent 2 }}
data:
  {{- $files := dict "admin.properties" (include "klamm.adminSettings" .) }}
  {{- range include "klamm.pools" . | fromJsonArray }}
    {{- $files = merge $files (include "klamm.startFiles" (list $ .) | fromYaml) }}
  {{- end }}
  {{- toYaml $files | nindent 2 }}
