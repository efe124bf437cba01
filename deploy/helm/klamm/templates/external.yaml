{{- /* A Gateway passes TLS through, and picks the broker by the name that the client asks for. */}}
{{- $external := list }}
{{- range .Values.listeners }}{{ if eq .type "external" }}{{ $external = append $external . }}{{ end }}{{ end }}

{{- if $external }}
{{- range until (int .Values.replicas) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "klamm.metadata" (list $ (print "-broker-" .)) | nindent 2 }}
spec:
  # Clients are sent to a broker as soon as it leads a partition, which may be long before it is ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "klamm.nodeSelector" $ | nindent 4 }}
    statefulset.kubernetes.io/pod-name: {{ $.Release.Name }}-{{ . }}
  ports:
    {{- range $external }}
    - {name: tcp-{{ .name }}, port: {{ .port }}}
    {{- end }}
{{- end }}
{{- end }}

{{- range $listener := $external }}
{{- $hosts := dict "bootstrap" .configuration.bootstrap.host }}
{{- range until (int $.Values.replicas) }}
  {{- $_ := set $hosts (print "broker-" .) (replace "{nodeId}" (toString .) $listener.configuration.hostTemplate) }}
{{- end }}
{{- range $service, $host := $hosts }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: TLSRoute
metadata:
  {{- include "klamm.metadata" (list $ (printf "-%s-%s" $listener.name $service)) | nindent 2 }}
spec:
  parentRefs: {{- toYaml $listener.configuration.parentRefs | nindent 4 }}
  hostnames: [{{ quote $host }}]
  rules:
    - backendRefs: [{name: {{ $.Release.Name }}-{{ $service }}, port: {{ $listener.port }}}]
{{- end }}
---
{{ include "klamm.certificate" (list $ (print "-listener-" .name) (dict "dnsNames" (values $hosts | sortAlpha)
     "usages" (list "digital signature" "server auth") "issuerRef" (.configuration.issuerRef | default (dict "name" (print $.Release.Name "-cluster-ca"))))) }}
{{- end }}
