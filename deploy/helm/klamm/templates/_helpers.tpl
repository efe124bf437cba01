{{/* The labels that select a release's nodes. */}}
{{- define "klamm.nodeSelector" -}}
app.kubernetes.io/name: klamm
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The name, namespace and labels of an object. Takes the root, what follows the release's name, and perhaps more labels. */}}
{{- define "klamm.metadata" -}}
{{- $ := first . -}}
name: {{ printf "%s%s" $.Release.Name (index . 1) | quote }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- $labels := include "klamm.nodeSelector" $ | fromYaml }}
  {{- range slice . 2 }}{{ $labels = merge $labels . }}{{ end }}
  {{- set $labels "app.kubernetes.io/managed-by" $.Release.Service | toYaml | nindent 2 }}
{{- end }}

{{/* What follows a pod's name in its address. It leaves the cluster's domain to the resolver's search list. */}}
{{- define "klamm.domain" -}}
{{ .Release.Name }}-nodes.{{ .Release.Namespace }}.svc
{{- end }}

{{/* Not empty if nodes call each other by mutual TLS. */}}
{{- define "klamm.nodeTLS" -}}
{{ if and .Values.security.enabled .Values.security.nodeTLS }}true{{ end }}
{{- end }}

{{/* Not empty if a broker must ask for its zone, since Kubernetes is too old to put it on the pod. */}}
{{- define "klamm.asksForZone" -}}
{{ if and .Values.zones.enabled (semverCompare "<1.35.0-0" .Capabilities.KubeVersion.Version) }}true{{ end }}
{{- end }}

{{/* The kind of authorization in force. */}}
{{- define "klamm.authorization" -}}
{{ ternary .Values.security.authorization.type "none" .Values.security.enabled }}
{{- end }}

{{/* The StatefulSets, in JSON. A pod's ordinal is its node.id. */}}
{{- define "klamm.pools" -}}
{{- $controllers := .Values.controllers }}
{{- $pools := list (dict "role" "broker" "suffix" "" "first" 0 "replicas" .Values.replicas
      "voters" (ternary 0 $controllers.replicas $controllers.separate) "volumes" .Values.volumes "resources" .Values.resources) }}
{{- if $controllers.separate }}
  {{- $pools = append $pools (dict "role" "controller" "suffix" "-controller" "first" 1000 "replicas" $controllers.replicas
        "voters" $controllers.replicas "volumes" (list (merge (dict "name" "metadata") $controllers.volume)) "resources" $controllers.resources) }}
{{- end }}
{{- toJson $pools }}
{{- end }}

{{/* The client listeners in JSON, as the security values leave them. Each gains its login and its protocol. */}}
{{- define "klamm.listeners" -}}
{{- $listeners := deepCopy .Values.listeners }}
{{- range $listeners }}
  {{- $login := dig "authentication" "type" "none" . }}
  {{- if not $.Values.security.enabled }}
    {{- $login = "none" }}
    {{- $_ := set . "tls" false }}
  {{- else if and $.Values.security.requireSASL (eq $login "none") }}
    {{- $login = "scram-sha-512" }}
  {{- end }}
  {{- $_ := set . "login" $login }}
  {{- $_ = set . "protocol" (print (ternary "" "SASL_" (has $login (list "none" "mtls"))) (ternary "SSL" "PLAINTEXT" .tls)) }}
{{- end }}
{{- toJson $listeners }}
{{- end }}

{{/* What the pods of the nodes and of the operator have in common. */}}
{{- define "klamm.podBasics" -}}
enableServiceLinks: false
{{- range $field, $value := dict "securityContext" .Values.podSecurityContext "imagePullSecrets" .Values.imagePullSecrets
      "nodeSelector" .Values.nodeSelector "tolerations" .Values.tolerations "priorityClassName" .Values.priorityClassName }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "klamm.containerBasics" -}}
image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The shape of the quorum, which is fixed when the cluster is founded. */}}
{{- define "klamm.quorum" -}}
{{ .Values.controllers.replicas }} {{ ternary "separate" "combined" .Values.controllers.separate }}
{{- end }}

{{/*
A Certificate, and so a Secret of the same name. Takes the root, what follows the release's name, and the rest of the
spec. A node follows one file for its key and certificate, which CombinedPEM makes.
*/}}
{{- define "klamm.certificate" -}}
{{- $ := first . -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "klamm.metadata" (slice . 0 2) | nindent 2 }}
spec:
  secretName: {{ $.Release.Name }}{{ index . 1 }}
  privateKey: {algorithm: ECDSA, size: 256, encoding: PKCS8, rotationPolicy: Always}
  additionalOutputFormats: [{type: CombinedPEM}]
  {{- last . | toYaml | nindent 2 }}
{{- end }}
