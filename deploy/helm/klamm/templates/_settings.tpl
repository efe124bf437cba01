{{/* A map as a properties file. JSON's escapes are those of that format, and it writes large numbers in full. */}}
{{- define "klamm.properties" -}}
{{- range $key, $value := . -}}
{{ $key }}={{ toRawJson $value | trimPrefix "\"" | trimSuffix "\"" }}
{{ end }}
{{- end }}

{{/* The settings file of a node. Takes the root and the role: broker, controller or combined. */}}
{{- define "klamm.nodeSettings" -}}
{{- $ := first . }}
{{- $defaults := dict "default.replication.factor" (min 3 $.Values.replicas) "min.insync.replicas" (ternary 2 1 (ge (int $.Values.replicas) 3)) }}
{{- if $.Values.security.enabled }}{{ $_ := set $defaults "connections.max.reauth.ms" 3600000 }}{{ end }}
{{- $settings := include "klamm.managedSettings" . | fromJson }}
{{- range $key, $value := $defaults }}{{ $_ := set $settings $key $value }}{{ end }}
{{- range $key, $value := $.Values.config }}{{ $_ := set $settings $key $value }}{{ end }}
{{- include "klamm.properties" $settings }}
{{- end }}

{{/* The settings that follow from values other than config, in JSON. Takes the same. */}}
{{- define "klamm.managedSettings" -}}
{{- $ := first . }}
{{- $role := last . }}
{{- $pools := include "klamm.pools" $ | fromJsonArray }}

{{- $voters := list }}
{{- range $pool := $pools }}
  {{- range untilStep (int .first) (int (add .first .voters)) 1 }}
    {{- $voters = append $voters (printf "%d@%s%s-%d.%s:9090" . $.Release.Name $pool.suffix . (include "klamm.domain" $)) }}
  {{- end }}
{{- end }}
{{- $dirs := list }}
{{- range (ternary (last $pools) (first $pools) (eq $role "controller")).volumes }}
  {{- $dirs = append $dirs (print "/var/lib/klamm/" .name) }}
{{- end }}
{{- $s := dict "process.roles" (replace "combined" "broker,controller" $role) "log.dirs" (join "," $dirs)
      "controller.listener.names" "CONTROLLER" "controller.quorum.voters" (join "," $voters) "klamm.http.listener" ":9644" }}

{{- $nodeProtocol := ternary "PLAINTEXT" "SSL" (empty (include "klamm.nodeTLS" $)) }}
{{- $listeners := ternary (list) (list "CONTROLLER://:9090") (eq $role "broker") }}
{{- $protocols := list (print "CONTROLLER:" $nodeProtocol) }}
{{- $nodeListeners := ternary (list) (list "controller") (eq $role "broker") }}
{{- if ne $role "controller" }}
  {{- range include "klamm.listeners" $ | fromJsonArray }}
    {{- $listeners = append $listeners (printf "%s://:%d" (upper .name) (int .port)) }}
    {{- $protocols = append $protocols (print (upper .name) ":" .protocol) }}
    {{- $prefix := printf "listener.name.%s." .name }}
    {{- range $key, $value := include "klamm.listenerSettings" . | fromJson }}{{ $_ := set $s (print $prefix $key) $value }}{{ end }}
  {{- end }}
  {{- $listeners = append $listeners "REPLICATION://:9091" }}
  {{- $protocols = append $protocols (print "REPLICATION:" $nodeProtocol) }}
  {{- $nodeListeners = append $nodeListeners "replication" }}
  {{- $_ := set $s "inter.broker.listener.name" "REPLICATION" }}
{{- end }}
{{- $_ := set $s "listeners" (join "," $listeners) }}
{{- $_ = set $s "listener.security.protocol.map" (join "," $protocols) }}

{{- if $.Values.security.enabled }}
  {{- $s = merge $s (dict
        "ssl.keystore.type" "PEM" "ssl.keystore.location" "/etc/klamm/tls/tls-combined.pem"
        "ssl.truststore.type" "PEM" "ssl.truststore.location" "/etc/klamm/tls/ca.crt"
        "klamm.http.tls" true "klamm.http.ssl.client.auth" "requested" "klamm.http.ssl.principal.mapping.rules" "DEFAULT"
        "klamm.http.ssl.truststore.location" "/etc/klamm/clients-ca/tls.crt") }}
  {{- if $.Values.security.requireSASL }}{{ $_ = set $s "klamm.require.sasl" true }}{{ end }}
{{- end }}
{{- if include "klamm.nodeTLS" $ }}
  {{- range $nodeListeners }}
    {{- $_ = set $s (printf "listener.name.%s.ssl.client.auth" .) "required" }}
    {{- /* Rules that config gives for clients must not rename the nodes. */}}
    {{- $_ = set $s (printf "listener.name.%s.ssl.principal.mapping.rules" .) "DEFAULT" }}
  {{- end }}
{{- end }}
{{- with get (dict "simple" "org.apache.kafka.metadata.authorizer.StandardAuthorizer" "opa" "org.openpolicyagent.kafka.OpaAuthorizer")
      (include "klamm.authorization" $) }}
  {{- $_ = set $s "authorizer.class.name" . }}
  {{- $users := concat (list "CN=node,O=klamm" "CN=operator,O=klamm") $.Values.security.authorization.superUsers }}
  {{- $_ = set $s "super.users" (print "User:" (join ";User:" $users)) }}
{{- end }}
{{- with $.Values.tiering.url }}
  {{- $_ = set $s "remote.log.storage.system.enable" true }}
  {{- $_ = set $s "klamm.tier.url" . }}
{{- end }}
{{- toJson $s }}
{{- end }}

{{/* The settings of one item of klamm.listeners, without their prefix, in JSON. start.sh adds the users of PLAIN. */}}
{{- define "klamm.listenerSettings" -}}
{{- $s := dict }}
{{- with get (dict "scram-sha-512" "SCRAM-SHA-512" "plain" "PLAIN" "oauth" "OAUTHBEARER") .login }}
  {{- $_ := set $s "sasl.enabled.mechanisms" . }}
{{- end }}
{{- if eq .type "external" }}
  {{- $_ := set $s "ssl.keystore.location" (printf "/etc/klamm/external/%s/tls-combined.pem" .name) }}
{{- end }}
{{- if eq .login "mtls" }}
  {{- $s = merge $s (dict "ssl.client.auth" "required" "ssl.truststore.location" "/etc/klamm/clients-ca/tls.crt") }}
{{- end }}
{{- if eq .login "oauth" }}
  {{- $oauth := .authentication }}
  {{- range $field, $key := dict "validIssuerUri" "sasl.oauthbearer.expected.issuer" "jwksEndpointUri" "sasl.oauthbearer.jwks.endpoint.url"
        "userNameClaim" "sasl.oauthbearer.sub.claim.name" "fallbackUserNameClaim" "klamm.sasl.oauthbearer.fallback.claim.name" }}
    {{- with get $oauth $field }}{{ $_ := set $s $key . }}{{ end }}
  {{- end }}
  {{- range $field, $key := dict "jwksRefreshSeconds" "sasl.oauthbearer.jwks.endpoint.refresh.ms"
        "maxSecondsWithoutReauthentication" "oauthbearer.connections.max.reauth.ms" }}
    {{- if hasKey $oauth $field }}{{ $_ := set $s $key (mul 1000 (get $oauth $field)) }}{{ end }}
  {{- end }}
  {{- if $oauth.checkAudience }}
    {{- $_ := set $s "sasl.oauthbearer.expected.audience" $oauth.clientId }}
  {{- else }}
    {{- $_ := set $s "sasl.oauthbearer.allow.unverified.audience" true }}
  {{- end }}
  {{- if $oauth.tlsTrustedCertificates }}
    {{- $_ := set $s "oauthbearer.sasl.jaas.config" (printf
          "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required ssl.truststore.location=\"/etc/klamm/oauth/%s/ca.crt\";" .name) }}
  {{- end }}
{{- end }}
{{- toJson $s }}
{{- end }}

{{/* How commands in a node's pod, and the operator, reach the cluster. Each has its own certificate under these paths. */}}
{{- define "klamm.adminSettings" -}}
{{- $brokers := list }}
{{- range until (int (min 3 .Values.replicas)) }}
  {{- $brokers = append $brokers (printf "%s-%d.%s:9091" $.Release.Name . (include "klamm.domain" $)) }}
{{- end }}
{{- $s := dict "bootstrap.servers" (join "," $brokers) }}
{{- if include "klamm.nodeTLS" . }}
  {{- $s = merge $s (dict "security.protocol" "SSL"
        "ssl.keystore.type" "PEM" "ssl.keystore.location" "/etc/klamm/tls/tls-combined.pem"
        "ssl.truststore.type" "PEM" "ssl.truststore.location" "/etc/klamm/tls/ca.crt") }}
{{- end }}
{{- include "klamm.properties" $s }}
{{- end }}

{{/*
The files that the pods of a pool read at their start, as annotations in YAML. Takes the root and the pool. A ConfigMap
would give a bad or refused upgrade's settings to the old pods too, at their next restart.
*/}}
{{- define "klamm.startFiles" -}}
{{- $ := first . }}
{{- $pool := last . }}
{{- $files := dict "klamm.io/start.sh" ($.Files.Get "files/start.sh") }}
{{- range ternary (list "broker" "combined") (list $pool.role) (not $.Values.controllers.separate) }}
  {{- $_ := set $files (print "klamm.io/" . ".properties") (include "klamm.nodeSettings" (list $ .)) }}
{{- end }}
{{- toYaml $files }}
{{- end }}
