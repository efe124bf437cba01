{{- /* Renders nothing. These are the refusals that values.schema.json cannot express. */}}

{{- if not (regexMatch "^[a-z][-a-z0-9]{0,39}$" .Release.Name) }}
  {{- fail "the release's name begins the names of Services and pods: want a letter, and then up to 39 letters, digits and dashes" }}
{{- end }}

{{- if and (not .Values.controllers.separate) (lt (int .Values.replicas) (int .Values.controllers.replicas)) }}
  {{- fail (printf "replicas is %v, but the first %v brokers are the controllers: raise it, or for a new cluster lower controllers.replicas"
        .Values.replicas .Values.controllers.replicas) }}
{{- end }}

{{- $seen := dict }}
{{- $claims := list }}
{{- range .Values.volumes }}{{ $claims = append $claims (print "two volumes have the name " .name) }}{{ end }}
{{- range .Values.listeners }}
  {{- $claims = concat $claims (list (print "two listeners have the name " .name) (print "two listeners have the port " .port)) }}
  {{- if eq .type "external" }}
    {{- $template := .configuration.hostTemplate }}
    {{- $hosts := list .configuration.bootstrap.host }}
    {{- range until (int $.Values.replicas) }}{{ $hosts = append $hosts (replace "{nodeId}" (toString .) $template) }}{{ end }}
    {{- $port := .configuration.advertisedPort | default 443 }}
    {{- range $hosts }}{{ $claims = append $claims (printf "two external addresses are %s:%v" . $port) }}{{ end }}
  {{- end }}
{{- end }}
{{- range $claims }}
  {{- if hasKey $seen . }}{{ fail . }}{{ end }}
  {{- $_ := set $seen . true }}
{{- end }}

{{- /* Settings, by where they are given, and whether their value is in plain sight. */}}
{{- $given := list }}
{{- range $key, $_ := .Values.config }}{{ $given = append $given (list "config" $key true) }}{{ end }}
{{- range .Values.env }}
  {{- if has .name (list "POD_NAME" "POD_ROLE" "VOTING_BROKERS" "PLAIN_LISTENERS" "LOG_VOLUMES" "KLAMM_PROFILE" "XDG_CONFIG_HOME") }}
    {{- fail (printf "env: the chart sets %s itself" .name) }}
  {{- else if hasPrefix "KAFKA_" .name }}
    {{- $key := trimPrefix "KAFKA_" .name | lower | replace "___" "-" | replace "__" " " | replace "_" "." | replace " " "_" }}
    {{- $given = append $given (list (print "env " .name) $key (hasKey . "value")) }}
  {{- end }}
{{- end }}
{{- $managed := include "klamm.managedSettings" (list . "combined") | fromJson }}
{{- $owners := dict
      "controllers" `(node|broker)\.id|process\.roles|controller\.(listener\.names|quorum\.(voters|bootstrap\.servers))`
      "listeners" `(advertised\.)?listeners|listener\.security\.protocol\.map|sasl\.enabled\.mechanisms|listener\.name\.[^.]+\.(ssl\.client\.auth|plain\.sasl\.jaas\.config)`
      "volumes" `log\.dirs?|metadata\.log\.dir`
      "tiering" `remote\.log\.storage\.system\.enable|klamm\.tier\.url`
      "security" (join "|" (list `authorizer\.class\.name|super\.users|klamm\.require\.sasl|klamm\.http\.tls|security\.inter\.broker\.protocol`
        `(klamm\.http\.)?ssl\.(keystore|truststore|client)\..*|listener\.name\.(controller|replication)\..*`)) }}
{{- if .Values.zones.enabled }}{{ $_ := set $owners "zones" `broker\.rack` }}{{ end }}
{{- $keys := list }}
{{- range $given }}
  {{- $place := first . }}
  {{- $key := index . 1 }}
  {{- $keys = append $keys $key }}
  {{- range $owner, $pattern := $owners }}
    {{- if regexMatch (printf "^(%s)$" $pattern) $key }}
      {{- fail (printf "%s: the chart manages %s; see the value %s" $place $key $owner) }}
    {{- end }}
  {{- end }}
  {{- if hasKey $managed $key }}{{ fail (printf "%s: the chart manages %s" $place $key) }}{{ end }}
  {{- if and (last .) (regexMatch `(password|\.secret|secrets?\.key|jaas\.config|keystore\.key|first\.users)$` $key) }}
    {{- fail (printf "%s: %s is a secret; give it in env as KAFKA_%s, with valueFrom.secretKeyRef"
          $place $key ($key | replace "_" "__" | replace "-" "___" | replace "." "_" | upper)) }}
  {{- end }}
{{- end }}
{{- if and (eq (include "klamm.authorization" .) "opa") (not (has "opa.authorizer.url" $keys)) }}
  {{- fail "security.authorization.type is opa, so config needs opa.authorizer.url" }}
{{- end }}

{{- /* The rest see the cluster, so helm template passes them. Claims outlive an uninstall, and tell what the cluster was. */}}
{{- $volumes := list }}
{{- range .Values.volumes }}{{ $volumes = append $volumes .name }}{{ end }}
{{- range (lookup "v1" "PersistentVolumeClaim" .Release.Namespace "").items }}
  {{- $claim := .metadata.name }}
  {{- $founded := dig "annotations" "klamm.io/controllers" "" .metadata }}
  {{- if or (not $founded) .metadata.deletionTimestamp (ne (dig "labels" "app.kubernetes.io/instance" "" .metadata) $.Release.Name) }}
    {{- continue }}
  {{- else if ne $founded (include "klamm.quorum" $) }}
    {{- fail (printf "the controllers cannot change: the claim %s belongs to a cluster with %s, and the values ask for %s"
          $claim $founded (include "klamm.quorum" $)) }}
  {{- else if ne (get .metadata.labels "app.kubernetes.io/component") "broker" }}
    {{- continue }}
  {{- end }}
  {{- $broker := splitList "-" $claim | last }}
  {{- $volume := trimSuffix (printf "-%s-%s" $.Release.Name $broker) $claim }}
  {{- $first := get .metadata.annotations "klamm.io/first-volume" }}
  {{- if ne $first (first $volumes) }}
    {{- fail (printf "volumes must begin with %s, which holds the metadata of the cluster that the claim %s belongs to" $first $claim) }}
  {{- else if not (has $volume $volumes) }}
    {{- fail (printf "volumes lacks %s, so the partitions in the claim %s would be left behind" $volume $claim) }}
  {{- else if gt (int $broker) (int $.Values.replicas) }}
    {{- fail (printf "replicas is %v, but broker %s still has the claim %s: take brokers away one at a time, and delete their claims"
          $.Values.replicas $broker $claim) }}
  {{- end }}
{{- end }}
{{- $running := dig "metadata" "annotations" "klamm.io/node-tls" "" (lookup "apps/v1" "StatefulSet" .Release.Namespace .Release.Name) }}
{{- if and $running (ne $running (include "klamm.nodeTLS" . | default "false")) }}
  {{- fail "TLS between nodes cannot be turned on or off one pod at a time: uninstall the release and install it again, which keeps its volumes" }}
{{- end }}
