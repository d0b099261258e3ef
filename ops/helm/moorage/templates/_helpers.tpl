{{/* The templates that take a component are called with (list $ NAME). */}}

{{- define "moorage.selector" -}}
app.kubernetes.io/name: moorage
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "moorage.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "moorage.selector" . | nindent 2 }}
{{- end }}

{{- define "moorage.host" -}}
{{ (first .).Release.Name }}-{{ last . }}.{{ (first .).Release.Namespace }}.svc
{{- end }}

{{/* (list $ SCHEME PORT): the three NATS servers, with commas between. */}}
{{- define "moorage.natsUrls" -}}
{{- $top := first . }}
{{- $scheme := index . 1 }}
{{- $port := last . }}
{{- range $number := until 3 -}}
{{ if $number }},{{ end }}{{ $scheme }}://{{ $top.Release.Name }}-nats-{{ $number }}.{{ include "moorage.host" (list $top "nats") }}:{{ $port }}
{{- end }}
{{- end }}

{{- define "moorage.secrets" }}{{ .Values.secrets.existing | default (print .Release.Name "-secrets") }}{{ end }}
{{- define "moorage.tls" }}{{ .Values.tls.existing | default (print .Release.Name "-tls") }}{{ end }}
{{- define "moorage.internalTls" }}{{ .Values.tls.existingInternal | default (print .Release.Name "-internal-tls") }}{{ end }}

{{/* (list $ KEY) */}}
{{- define "moorage.fromSecret" -}}
valueFrom: {secretKeyRef: {name: {{ include "moorage.secrets" (first .) | quote }}, key: {{ last . }}}}
{{- end }}

{{/* (list $ USER_ID): what every pod has. It meets the Pod Security Standard "restricted". */}}
{{- define "moorage.pod" -}}
{{- $values := (first .).Values -}}
automountServiceAccountToken: false
# They would add variables such as MOORAGE_API_PORT.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{- with get $values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "moorage.container" -}}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}

{{/* Of a server's values. */}}
{{- define "moorage.claim" -}}
volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: {{ .storage | quote }}}}
      {{- with .storageClass }}
      storageClassName: {{ quote . }}
      {{- end }}
{{- end }}

{{- define "moorage.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "moorage.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "moorage.selector" . | nindent 6 }}
{{- end }}
