{{- if .Values.monitoring.operator }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "moorage.metadata" (list $ "metrics") | nindent 2 }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "moorage.selector" (list $ "metrics") | nindent 6 }}
  endpoints:
    - port: metrics
      authorization: {credentials: {name: {{ include "moorage.secrets" $ | quote }}, key: metrics-token}}
      {{- if not .Values.tls.plaintext }}
      scheme: https
      tlsConfig:
        serverName: {{ include "moorage.host" (list $ "metrics") }}
        ca: {secret: {name: {{ include "moorage.tls" $ | quote }}, key: ca.crt}}
      {{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "moorage.metadata" (list $ "alerts") | nindent 2 }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "moorage.metadata" (list $ "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  moorage.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
