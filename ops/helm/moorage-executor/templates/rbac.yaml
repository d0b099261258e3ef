{{- /* The rules are those of ops/kubernetes/rbac.yaml. Roles are cluster-wide, so they bear the release's name. */}}
{{- $prefix := printf "%s.%s" .Release.Name .Release.Namespace }}
{{- $account := list (dict "kind" "ServiceAccount" "name" .Release.Name "namespace" .Release.Namespace) }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ quote .Release.Name }}, namespace: {{ quote .Release.Namespace }}}

{{- range .Files.Get "files/rbac.yaml" | splitList "\n---\n" }}
{{- $role := fromYaml . }}
{{- if eq $role.kind "ClusterRole" }}
{{- $_ := set $role.metadata "name" (print $prefix ":" $role.metadata.name) }}
---
{{ toYaml $role }}
{{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "{{ $prefix }}:moorage-observe"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ $prefix }}:moorage-observe"}
subjects: {{ toJson $account }}

{{- $queues := .Values.settings.queues | default dict }}
{{- $forJobs := list }}
{{- /* Queues that name no namespaces have those of "*". */}}
{{- range $name := append (keys $queues | sortAlpha) "*" }}
{{- $named := dig "namespaces" (ternary "moorage-jobs" list (eq $name "*")) (get $queues $name | default dict) }}
{{- $forJobs = concat $forJobs (ternary (list $named) $named (kindIs "string" $named)) }}
{{- end }}
{{- $forGuests := keys (.Values.settings.guests | default dict) | sortAlpha }}

{{- range $role, $namespaces := dict "moorage-jobs" (uniq $forJobs) "moorage-guests" $forGuests }}
{{- range $namespaces }}
{{- if and (eq $role "moorage-jobs") (eq . $.Release.Namespace) }}
{{- fail (printf "Jobs must not run in %s, beside the executor's token. Give them another namespace." .) }}
{{- end }}
{{- if and (eq $role "moorage-jobs") $.Values.createNamespaces }}
{{- $found := lookup "v1" "Namespace" "" . }}
{{- if or (not $found) (eq $prefix (dig "metadata" "annotations" "moorage/made-by" "" $found)) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote . }}
  labels: {pod-security.kubernetes.io/enforce: baseline}
  # Deleting it would end the jobs in it.
  annotations: {helm.sh/resource-policy: keep, moorage/made-by: {{ quote $prefix }}}
{{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "{{ $prefix }}:{{ $role }}", namespace: {{ quote . }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ $prefix }}:{{ $role }}"}
subjects: {{ toJson $account }}
{{- end }}
{{- end }}
