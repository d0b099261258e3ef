{{- $labels := dict "app.kubernetes.io/name" "moorage-executor" "app.kubernetes.io/instance" .Release.Name }}
{{- $settings := ternary "" (toYaml .Values.settings) (empty .Values.settings) }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ quote .Release.Name }}, namespace: {{ quote .Release.Namespace }}}
data:
  settings.yaml: {{ quote $settings }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ quote .Release.Name }}, namespace: {{ quote .Release.Namespace }}, labels: {{ toJson $labels }}}
spec:
  # One speaks for a cluster. Jobs go on while it is replaced.
  replicas: 1
  serviceName: {{ quote .Release.Name }}
  # So that an upgrade also replaces a pod that never became ready.
  podManagementPolicy: Parallel
  selector: {matchLabels: {{ toJson $labels }}}
  template:
    metadata:
      labels: {{ toJson $labels }}
      annotations: {moorage/settings: {{ sha256sum $settings | quote }}}
    spec:
      serviceAccountName: {{ quote .Release.Name }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: executor
          image: {{ required "Set image to one that you have built from ops/Dockerfile." .Values.image | quote }}
          args:
            - executor
            - kubernetes
            - {{ print "--name=" .Values.name | quote }}
            - --settings=/etc/moorage/settings/settings.yaml
            - --state-dir=/var/lib/moorage/executor
            {{- range .Values.options }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: MOORAGE_EXECUTOR_URL, value: {{ required "Set url to the executor-api's, as in grpcs://HOST:50052." .Values.url | quote }}}
            - {name: MOORAGE_EXECUTOR_TOKEN_FILE, value: /etc/moorage/token/token}
            - {name: MOORAGE_PROBE_ADDRESS, value: "0.0.0.0:8081"}
            {{- if .Values.caSecret }}
            - {name: MOORAGE_TLS_CA, value: /etc/moorage/authority/ca.crt}
            {{- end }}
            {{- range $variable, $value := .Values.environment }}
            - {name: {{ quote $variable }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | replace "$" "$$" | quote }}}
            {{- end }}
          ports: [{name: probes, containerPort: 8081}]
          startupProbe: {httpGet: {path: /livez, port: probes}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /livez, port: probes}, periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: probes}, periodSeconds: 5, timeoutSeconds: 10}
          resources: {{ toJson .Values.resources }}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: state, mountPath: /var/lib/moorage}
            - {name: scratch, mountPath: /tmp}
            - {name: settings, mountPath: /etc/moorage/settings, readOnly: true}
            - {name: token, mountPath: /etc/moorage/token, readOnly: true}
            {{- if .Values.caSecret }}
            - {name: authority, mountPath: /etc/moorage/authority, readOnly: true}
            {{- end }}
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: settings, configMap: {name: {{ quote .Release.Name }}}}
        - name: token
          secret:
            secretName: {{ required "Set tokenSecret to a Secret with the key \"token\": see docs/deploy.md." .Values.tokenSecret | quote }}
            items: [{key: token, path: token}]
        {{- with .Values.caSecret }}
        - {name: authority, secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ quote .Values.storage }}}}
        {{- with .Values.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
