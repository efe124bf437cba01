{{- if .Values.security.enabled }}
{{- $name := .Release.Name }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "klamm.metadata" (list . "-self-signed") | nindent 2 }}
spec:
  selfSigned: {}

{{- /* There are two authorities, so that no client's certificate opens a port that is for nodes. */}}
{{- range list "-cluster-ca" "-clients-ca" }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "klamm.metadata" (list $ .) | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}{{ . }}
  secretName: {{ $name }}{{ . }}
  duration: 87600h
  # A renewal keeps the key, so that what was signed before stays valid.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "klamm.metadata" (list $ .) | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}{{ . }}}
{{- end }}

{{- /* With its organization, this subject is none that a KafkaUser can have. The wildcard covers pods that come later. */}}
{{- $hosts := list (print "*." (include "klamm.domain" .)) (printf "*.%s.cluster.local" (include "klamm.domain" .)) }}
{{- $namespace := print "." .Release.Namespace }}
{{- range list "" $namespace (print $namespace ".svc") (print $namespace ".svc.cluster.local") }}
  {{- $hosts = append $hosts (print $name "-bootstrap" .) }}
{{- end }}
---
{{ include "klamm.certificate" (list . "-nodes" (dict "commonName" "node" "subject" (dict "organizations" (list "klamm")) "dnsNames" $hosts
     "usages" (list "digital signature" "server auth" "client auth") "issuerRef" (dict "name" (print $name "-cluster-ca")))) }}
{{- end }}
