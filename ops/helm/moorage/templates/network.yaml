{{- if .Values.networkPolicy }}
{{- range $server := list "nats" "postgres" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "moorage.metadata" (list $ $server) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "moorage.selector" (list $ $server) | nindent 6 }}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: moorage, app.kubernetes.io/instance: {{ quote $.Release.Name }}}
{{- end }}
{{- end }}
