{{- define "moorage.natsConfig" -}}
{{ .Files.Get "files/nats.conf" }}
server_name: $POD_NAME
lame_duck_grace_period: 2s
lame_duck_duration: 30s
tls {cert_file: "/etc/nats/tls/tls.crt", key_file: "/etc/nats/tls/tls.key"}
cluster {
  name: moorage
  listen: "0.0.0.0:6222"
  routes: {{ include "moorage.natsUrls" (list $ "nats" 6222) | splitList "," | toJson }}
  # Clients have the servers' names. The certificate would not hold for their addresses.
  no_advertise: true
  # Each server must show a certificate of this authority.
  tls {cert_file: "/etc/nats/tls/tls.crt", key_file: "/etc/nats/tls/tls.key", ca_file: "/etc/nats/tls/ca.crt"}
}
{{- end }}
{{- $this := list $ "nats" }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "moorage.metadata" $this | nindent 2 }}
data:
  nats.conf: |
    {{- include "moorage.natsConfig" $ | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "moorage.metadata" $this | nindent 2 }}
spec:
  clusterIP: None
  # The servers must find each other to become ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "moorage.selector" $this | nindent 4 }}
  ports: [{name: client, port: 4222}, {name: cluster, port: 6222}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "moorage.metadata" $this | nindent 2 }}
spec:
  replicas: 3
  serviceName: {{ .Release.Name }}-nats
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "moorage.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "moorage.selector" $this | nindent 8 }}
      annotations:
        moorage/config: {{ include "moorage.natsConfig" $ | sha256sum | quote }}
    spec:
      {{- include "moorage.pod" (list $ 10001) | nindent 6 }}
      terminationGracePeriodSeconds: 60
      {{- if .Values.nats.separateNodes }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "moorage.selector" $this | nindent 18 }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "moorage.selector" $this | nindent 14 }}
      containers:
        - name: nats
          image: {{ quote .Values.nats.image }}
          command: [nats-server]
          args: [--config=/etc/nats/config/nats.conf, --store_dir=/data, --addr=0.0.0.0, --port=4222, --http_port=8222]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - name: NATS_TOKEN
              {{- include "moorage.fromSecret" (list $ "nats-token") | nindent 14 }}
            - {name: NATS_QUOTED_TOKEN, value: "'$(NATS_TOKEN)'"}
          ports:
            - {name: client, containerPort: 4222}
            - {name: cluster, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          livenessProbe: {httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}, periodSeconds: 30, timeoutSeconds: 5}
          # Ready once its copies of the streams are current, so a rolling update never takes the majority.
          readinessProbe: {httpGet: {path: /healthz, port: monitor}, periodSeconds: 5, timeoutSeconds: 5}
          startupProbe: {httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 180}
          # It hands over the streams that it leads, and then exits.
          lifecycle: {preStop: {exec: {command: [sh, -c, "kill -USR2 1; sleep 45"]}}}
          resources: {{ toJson .Values.nats.resources }}
          {{- include "moorage.container" $ | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/nats/config, readOnly: true}
            - {name: tls, mountPath: /etc/nats/tls, readOnly: true}
      volumes:
        - {name: config, configMap: {name: {{ .Release.Name }}-nats}}
        - {name: tls, secret: {secretName: {{ include "moorage.internalTls" $ | quote }}, defaultMode: 288}} # 0440
  {{- include "moorage.claim" .Values.nats | nindent 2 }}
---
{{ include "moorage.budget" $this }}
