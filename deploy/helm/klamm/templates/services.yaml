# Gives each pod its name in DNS, before it is ready, since the nodes must find each other to become so.
apiVersion: v1
kind: Service
metadata:
  {{- include "klamm.metadata" (list . "-nodes" (dict "app.kubernetes.io/component" "nodes")) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "klamm.nodeSelector" . | nindent 4 }}
  ports:
    - {name: http, port: 9644}
    - {name: tcp-controller, port: 9090}
    - {name: tcp-replication, port: 9091}
    {{- range .Values.listeners }}
    - {name: tcp-{{ .name }}, port: {{ .port }}}
    {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "klamm.metadata" (list . "-bootstrap") | nindent 2 }}
spec:
  selector:
    {{- include "klamm.nodeSelector" . | nindent 4 }}
    app.kubernetes.io/component: broker
  ports:
    {{- range .Values.listeners }}
    - {name: tcp-{{ .name }}, port: {{ .port }}}
    {{- end }}
