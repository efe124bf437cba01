{{- if .Values.operator.enabled }}
{{- $name := print .Release.Name "-operator" }}
{{- $selector := dict "app.kubernetes.io/name" "klamm-operator" "app.kubernetes.io/instance" .Release.Name }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "klamm.metadata" (list . "-operator") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "klamm.metadata" (list . "-operator") | nindent 2 }}
rules:
  - {apiGroups: [kafka.strimzi.io], resources: [kafkatopics, kafkausers], verbs: [get, list, watch, patch]}
  - {apiGroups: [kafka.strimzi.io], resources: [kafkatopics/status, kafkausers/status], verbs: [patch]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [cert-manager.io], resources: [certificates], verbs: [get, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "klamm.metadata" (list . "-operator") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}]
{{- if include "klamm.nodeTLS" . }}
---
{{ include "klamm.certificate" (list . "-operator" (dict "commonName" "operator" "subject" (dict "organizations" (list "klamm"))
     "usages" (list "digital signature" "client auth") "issuerRef" (dict "name" (print .Release.Name "-cluster-ca")))) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "klamm.metadata" (list . "-operator") | nindent 2 }}
spec:
  # Operators elect no leader, so there is one.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (dict) $selector .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "klamm.podBasics" . | nindent 6 }}
      serviceAccountName: {{ $name }}
      containers:
        - name: operator
          {{- include "klamm.containerBasics" . | nindent 10 }}
          command: [klamm-operator]
          args:
            - --cluster={{ .Release.Name }}
            - --namespace={{ .Release.Namespace }}
            - --command-config=/etc/klamm/settings/admin.properties
            - --health-listener=:8081
            - --protected-user=CN=node,O=klamm
            - --protected-user=CN=operator,O=klamm
            {{- if .Values.security.enabled }}
            - --issuer={{ .Release.Name }}-clients-ca
            {{- end }}
            {{- if .Values.operator.deleteTopics }}
            - --delete-topics
            {{- end }}
          resources: {{- toYaml .Values.operator.resources | nindent 12 }}
          ports: [{name: http, containerPort: 8081}]
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          volumeMounts:
            - {name: settings, mountPath: /etc/klamm/settings, readOnly: true}
            {{- if include "klamm.nodeTLS" . }}
            - {name: tls, mountPath: /etc/klamm/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: settings
          configMap: {name: {{ .Release.Name }}-admin}
        {{- if include "klamm.nodeTLS" . }}
        - name: tls
          secret: {secretName: {{ $name }}}
        {{- end }}
{{- end }}
