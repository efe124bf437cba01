{{/* The spec of a node's pod. Takes the root, the pool and the pool's selector. */}}
{{- define "klamm.nodePod" -}}
{{- $ := first . }}
{{- $pool := index . 1 }}
{{- $listeners := ternary (include "klamm.listeners" $ | fromJsonArray) (list) (eq $pool.role "broker") }}
{{- $secrets := include "klamm.nodeSecrets" (list $ $listeners) | fromYamlArray }}
{{- $asksForZone := and (eq $pool.role "broker") (include "klamm.asksForZone" $) }}
{{- $scheme := ternary "HTTPS" "HTTP" $.Values.security.enabled -}}
{{ include "klamm.podBasics" $ }}
serviceAccountName: {{ $.Release.Name }}-nodes
# A handover takes up to 20 s, and then every log is synced.
terminationGracePeriodSeconds: 120
{{- with $.Values.affinity }}
affinity: {{- toYaml . | nindent 2 }}
{{- end }}
topologySpreadConstraints: {{- include "klamm.spread" . | nindent 2 }}
{{- if $asksForZone }}
initContainers:
  - name: zone
    {{- include "klamm.containerBasics" $ | nindent 4 }}
    command: [/bin/sh, -c, 'klamm-operator --zone-of "$MACHINE" >/etc/klamm/zone/name']
    env: [{name: MACHINE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
    resources: {{- toYaml $pool.resources | nindent 6 }}
    volumeMounts:
      - {name: klamm-zone, mountPath: /etc/klamm/zone}
      - {name: klamm-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
{{- end }}
containers:
  - name: klamm
    {{- include "klamm.containerBasics" $ | nindent 4 }}
    command: [/bin/sh, /etc/klamm/settings/start.sh]
    env: {{- include "klamm.nodeVariables" (list $ $pool $listeners) | nindent 6 }}
    resources: {{- toYaml $pool.resources | nindent 6 }}
    ports:
      - {name: http, containerPort: 9644}
      {{- if $pool.voters }}
      - {name: tcp-controller, containerPort: 9090}
      {{- end }}
      {{- if eq $pool.role "broker" }}
      - {name: tcp-replication, containerPort: 9091}
      {{- end }}
      {{- range $listeners }}
      - {name: tcp-{{ .name }}, containerPort: {{ .port }}}
      {{- end }}
    # /healthz answers during recovery too, so there is no startup probe.
    livenessProbe:
      httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
      timeoutSeconds: 5
      failureThreshold: 6
    readinessProbe:
      httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
      timeoutSeconds: 5
      periodSeconds: 5
    # None has a subPath, which would keep a renewed certificate from the pod.
    volumeMounts:
      {{- range $pool.volumes }}
      - {name: {{ .name | quote }}, mountPath: /var/lib/klamm/{{ .name }}}
      {{- end }}
      - {name: klamm-settings, mountPath: /etc/klamm/settings, readOnly: true}
      - {name: klamm-profiles, mountPath: /etc/klamm/profiles, readOnly: true}
      {{- if $asksForZone }}
      - {name: klamm-zone, mountPath: /etc/klamm/zone, readOnly: true}
      {{- end }}
      {{- range $secrets }}
      - {name: klamm-{{ replace "/" "-" .path }}, mountPath: /etc/klamm/{{ .path }}, readOnly: true}
      {{- end }}
      {{- with $.Values.extraVolumeMounts }}{{ toYaml . | nindent 6 }}{{ end }}
volumes:
  - name: klamm-settings
    downwardAPI:
      items:
        {{- range $annotation, $_ := include "klamm.startFiles" (list $ $pool) | fromYaml }}
        - {path: {{ base $annotation }}, fieldRef: {fieldPath: "metadata.annotations['{{ $annotation }}']"}}
        {{- end }}
  - name: klamm-profiles
    configMap: {name: {{ $.Release.Name }}-admin}
  {{- if $asksForZone }}
  # One on disk would keep the cluster autoscaler from moving the pod.
  - {name: klamm-zone, emptyDir: {medium: Memory}}
  - name: klamm-token
    projected:
      sources: [{serviceAccountToken: {path: token}}, {configMap: {name: kube-root-ca.crt}}]
  {{- end }}
  {{- /* Their files are root's, so a mode stricter than the default would shut out a pod that has no fsGroup. */}}
  {{- range $secrets }}
  - name: klamm-{{ replace "/" "-" .path }}
    secret: {{- omit . "path" | toYaml | nindent 6 }}
  {{- end }}
  {{- with $.Values.extraVolumes }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{/* The Secrets that a node mounts, each with its path below /etc/klamm. Takes the root and the node's listeners. */}}
{{- define "klamm.nodeSecrets" -}}
{{- $ := first . }}
{{- if $.Values.security.enabled }}
- {path: tls, secretName: {{ $.Release.Name }}-nodes}
- {path: clients-ca, secretName: {{ $.Release.Name }}-clients-ca, items: [{key: tls.crt, path: tls.crt}]}
{{- end }}
{{- range $listener := last . }}
{{- if eq .type "external" }}
- {path: external/{{ .name }}, secretName: {{ $.Release.Name }}-listener-{{ .name }}}
{{- end }}
{{- if eq .login "plain" }}
- {path: plain/{{ .name }}, secretName: {{ .authentication.secretName | quote }}}
{{- else if eq .login "oauth" }}
{{- range .authentication.tlsTrustedCertificates }}
- {path: oauth/{{ $listener.name }}, secretName: {{ .secretName | quote }}, items: [{key: {{ .certificate | quote }}, path: ca.crt}]}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* A node's variables: what differs between pods, and what start.sh reads. Takes the root, the pool and its listeners. */}}
{{- define "klamm.nodeVariables" -}}
{{- $ := first . }}
{{- $pool := index . 1 }}
{{- $host := print "$(POD_NAME)." (include "klamm.domain" $) }}
{{- $advertised := ternary (list (printf "CONTROLLER://%s:9090" $host)) (list) (gt (int $pool.voters) 0) }}
{{- if eq $pool.role "broker" }}{{ $advertised = append $advertised (printf "REPLICATION://%s:9091" $host) }}{{ end }}
{{- $plain := list }}
{{- range last . }}
  {{- $address := printf "%s:%v" $host .port }}
  {{- if eq .type "external" }}
    {{- $address = printf "%s:%v" (replace "{nodeId}" "$(KAFKA_NODE_ID)" .configuration.hostTemplate) (.configuration.advertisedPort | default 443) }}
  {{- end }}
  {{- $advertised = append $advertised (print (upper .name) "://" $address) }}
  {{- if eq .login "plain" }}{{ $plain = append $plain .name }}{{ end }}
{{- end }}
{{- $volumes := list }}
{{- range $pool.volumes }}{{ $volumes = append $volumes .name }}{{ end -}}
- {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
- {name: POD_ROLE, value: {{ $pool.role }}}
- {name: LOG_VOLUMES, value: {{ join " " $volumes | quote }}}
- {name: KAFKA_NODE_ID, valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}}
- {name: KAFKA_ADVERTISED_LISTENERS, value: {{ join "," $advertised | quote }}}
# With these, klamm's commands in the pod act as the node.
- {name: XDG_CONFIG_HOME, value: /etc}
- {name: KLAMM_PROFILE, value: admin}
{{- if eq $pool.role "broker" }}
- {name: VOTING_BROKERS, value: {{ $pool.voters | quote }}}
{{- with $plain }}
- {name: PLAIN_LISTENERS, value: {{ join " " . | quote }}}
{{- end }}
{{- if $.Values.zones.enabled }}
- {name: KAFKA_BROKER_RACK, valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}}
{{- end }}
{{- with $secret := $.Values.tiering.secretName }}
{{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
- {name: {{ . }}, valueFrom: {secretKeyRef: {name: {{ $secret | quote }}, key: {{ . }}}}}
{{- end }}
{{- end }}
{{- end }}
{{- with $.Values.env }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* How a pool's pods are spread. Takes the root, the pool and the pool's selector. */}}
{{- define "klamm.spread" -}}
{{- $ := first . }}
{{- $pool := index . 1 }}
{{- $all := dict "matchLabels" (last .) }}
{{- $rules := list (list "kubernetes.io/hostname" "ScheduleAnyway" $all) }}
{{- if and $.Values.zones.enabled $.Values.controllers.separate }}
  {{- $rules = append $rules (list "topology.kubernetes.io/zone" "DoNotSchedule" $all) }}
{{- else if $.Values.zones.enabled }}
  {{- /* A pod may have one hard rule for zones. An even spread of all brokers could still put two voters into one. */}}
  {{- $isVoter := dict "key" "apps.kubernetes.io/pod-index" "operator" "In" "values" (until (int $pool.voters) | toStrings) }}
  {{- $voters := dict "matchLabels" (last .) "matchExpressions" (list $isVoter) }}
  {{- $rules = concat $rules (list (list "topology.kubernetes.io/zone" "DoNotSchedule" $voters) (list "topology.kubernetes.io/zone" "ScheduleAnyway" $all)) }}
{{- end }}
{{- range $rules }}
- {maxSkew: 1, topologyKey: {{ first . }}, whenUnsatisfiable: {{ index . 1 }}, nodeTaintsPolicy: Honor, labelSelector: {{ last . | toJson }}}
{{- end }}
{{- end }}
