{{- if or (gt (len .Release.Name) 40) (not (regexMatch "^[a-z][-a-z0-9]*$" .Release.Name)) }}
{{- fail "The release's name begins those of Services. Use a letter, then up to 39 letters, digits and dashes." }}
{{- end }}

{{- if not .Values.secrets.existing }}
{{- $stored := (lookup "v1" "Secret" .Release.Namespace (include "moorage.secrets" .)).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "moorage.metadata" (list $ "secrets") | nindent 2 }}
  # The volumes outlast an uninstall, and PostgreSQL's is no use without its password.
  annotations: {helm.sh/resource-policy: keep}
data:
  {{- range list "nats-token" "postgres-password" "admin-token" "metrics-token" }}
  {{ . }}: {{ get $stored . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}

{{- $certificates := dict }}
{{- if not (or .Values.tls.existing .Values.tls.plaintext) }}
{{- $names := .Values.tls.names }}
{{- range list "api" "executor-api" "metrics" }}
{{- $names = concat $names (list (include "moorage.host" (list $ .)) (print $.Release.Name "-" .)) }}
{{- end }}
{{- $_ := set $certificates "tls" $names }}
{{- end }}
{{- if not .Values.tls.existingInternal }}
{{- $names := list (print "*." (include "moorage.host" (list $ "nats"))) (include "moorage.host" (list $ "postgres")) }}
{{- $_ := set $certificates "internal-tls" $names }}
{{- end }}

{{- range $name, $names := $certificates }}
{{- $stored := lookup "v1" "Secret" $.Release.Namespace (print $.Release.Name "-" $name) }}
{{- $wanted := $names | sortAlpha | join "," }}
{{- if and $stored (ne $wanted (dig "metadata" "annotations" "moorage/names" "" $stored)) }}
{{- fail (printf "tls.names has changed, which takes a new certificate and authority. Delete the Secret %s-%s, upgrade again, and give clients the new ca.crt." $.Release.Name $name) }}
{{- end }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  {{- include "moorage.metadata" (list $ $name) | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep, moorage/names: {{ quote $wanted }}}
{{- if $stored }}
data: {{ toJson $stored.data }}
{{- else }}
{{- $authority := genCA (print $.Release.Name "-" $name "-authority") 3650 }}
{{- /* The loopback is for kubectl port-forward. */}}
{{- $signed := genSignedCert (print $.Release.Name "-" $name) (list "127.0.0.1") (append $names "localhost") 3650 $authority }}
data:
  ca.crt: {{ b64enc $authority.Cert }}
  tls.crt: {{ b64enc $signed.Cert }}
  tls.key: {{ b64enc $signed.Key }}
{{- end }}
{{- end }}
