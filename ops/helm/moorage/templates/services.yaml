{{- $listeners := dict "api" (dict "grpc" 50051 "http" 8080) "executor-api" (dict "executor" 50052) "metrics" (dict "metrics" 9464) }}
{{- range $name, $own := .Values.services }}
{{- $this := list $ $name }}
{{- $ports := get $listeners $name }}
{{- $hasTls := and $ports (not $.Values.tls.plaintext) }}
{{- $hasPolicy := and (eq $name "scheduler") $.Values.policy }}

{{- $env := dict "MOORAGE_NATS_URL" (include "moorage.natsUrls" (list $ "tls" 4222)) "MOORAGE_NATS_REPLICAS" 3 }}
{{- $_ := set $env "MOORAGE_TLS_CA" "/etc/moorage/internal/ca.crt" }}
{{- $_ := set $env "MOORAGE_PROBE_ADDRESS" "0.0.0.0:8081" }}
{{- $_ := set $env "OPENBLAS_NUM_THREADS" 1 }}
{{- range $port, $number := $ports | default dict }}
{{- $_ := set $env (printf "MOORAGE_%s_LISTEN" (upper $port)) (printf "0.0.0.0:%d" $number) }}
{{- end }}
{{- if $hasTls }}
{{- $_ := set $env "MOORAGE_TLS_CERT" "/etc/moorage/tls/tls.crt" }}
{{- $_ := set $env "MOORAGE_TLS_KEY" "/etc/moorage/tls/tls.key" }}
{{- else if $ports }}
{{- $_ := set $env "MOORAGE_ALLOW_PLAINTEXT" "true" }}
{{- end }}
{{- if $hasPolicy }}
{{- $_ := set $env "MOORAGE_POLICY_FILE" "/etc/moorage/policy/policy.yaml" }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "moorage.metadata" $this | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  # A new copy has read the log before an old one goes.
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector:
    matchLabels:
      {{- include "moorage.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "moorage.selector" $this | nindent 8 }}
    spec:
      {{- include "moorage.pod" (list $ 10001) | nindent 6 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "moorage.selector" $this | nindent 14 }}
        {{- end }}
      containers:
        - name: {{ $name }}
          image: {{ required "Set image to one that you have built from ops/Dockerfile." $.Values.image | quote }}
          args: [serve, {{ $name }}]
          env:
            - name: MOORAGE_NATS_TOKEN
              {{- include "moorage.fromSecret" (list $ "nats-token") | nindent 14 }}
            {{- if has $name (list "api" "ingester") }}
            {{- if $.Values.postgres.existing }}
            - name: MOORAGE_DATABASE_URL
              valueFrom: {secretKeyRef: {name: {{ quote $.Values.postgres.existing }}, key: url}}
            {{- else }}
            - name: POSTGRES_PASSWORD
              {{- include "moorage.fromSecret" (list $ "postgres-password") | nindent 14 }}
            - name: MOORAGE_DATABASE_URL
              value: postgresql://moorage:$(POSTGRES_PASSWORD)@{{ include "moorage.host" (list $ "postgres") }}:5432/moorage?sslmode=verify-full
            {{- end }}
            {{- end }}
            {{- if eq $name "api" }}
            - name: ADMIN_TOKEN
              {{- include "moorage.fromSecret" (list $ "admin-token") | nindent 14 }}
            - {name: MOORAGE_API_TOKENS, value: "admin:$(ADMIN_TOKEN)"}
            {{- else if eq $name "metrics" }}
            - name: MOORAGE_METRICS_TOKEN
              {{- include "moorage.fromSecret" (list $ "metrics-token") | nindent 14 }}
            {{- end }}
            {{- range $variable, $value := mergeOverwrite $env $.Values.settings }}
            - {name: {{ quote $variable }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | replace "$" "$$" | quote }}}
            {{- end }}
          ports:
            - {name: probes, containerPort: 8081}
            {{- range $port, $number := $ports | default dict }}
            - {name: {{ $port }}, containerPort: {{ $number }}}
            {{- end }}
          startupProbe: {httpGet: {path: /livez, port: probes}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /livez, port: probes}, periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: probes}, periodSeconds: 5, timeoutSeconds: 10, failureThreshold: 3}
          {{- if $ports }}
          # Until every node has taken it out of the Service.
          lifecycle: {preStop: {sleep: {seconds: 3}}}
          {{- end }}
          resources: {{ toJson $own.resources }}
          {{- include "moorage.container" $ | nindent 10 }}
          volumeMounts:
            - {name: internal, mountPath: /etc/moorage/internal, readOnly: true}
            - {name: cache, mountPath: /var/cache/moorage}
            - {name: scratch, mountPath: /tmp}
            {{- if $hasTls }}
            - {name: tls, mountPath: /etc/moorage/tls, readOnly: true}
            {{- end }}
            {{- if $hasPolicy }}
            - {name: policy, mountPath: /etc/moorage/policy, readOnly: true}
            {{- end }}
      volumes:
        - name: internal
          secret: {secretName: {{ include "moorage.internalTls" $ | quote }}, items: [{key: ca.crt, path: ca.crt}]}
        - {name: cache, emptyDir: {}}
        - {name: scratch, emptyDir: {}}
        {{- if $hasTls }}
        - {name: tls, secret: {secretName: {{ include "moorage.tls" $ | quote }}, defaultMode: 288}} # 0440
        {{- end }}
        {{- if $hasPolicy }}
        - {name: policy, configMap: {name: {{ $.Release.Name }}-policy}}
        {{- end }}
---
{{ include "moorage.budget" $this }}
{{- if $ports }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "moorage.metadata" $this | nindent 2 }}
  annotations: {{ toJson $own.service.annotations }}
spec:
  type: {{ $own.service.type }}
  selector:
    {{- include "moorage.selector" $this | nindent 4 }}
  ports:
    {{- range $port, $number := $ports }}
    - {name: {{ $port }}, port: {{ $number }}, targetPort: {{ $port }}}
    {{- end }}
{{- end }}
{{- end }}

{{- with .Values.policy }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "moorage.metadata" (list $ "policy") | nindent 2 }}
data:
  policy.yaml: {{ quote . }}
{{- end }}
