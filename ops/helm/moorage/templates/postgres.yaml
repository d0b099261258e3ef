{{- if not .Values.postgres.existing }}
{{- $this := list $ "postgres" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "moorage.metadata" $this | nindent 2 }}
spec:
  selector:
    {{- include "moorage.selector" $this | nindent 4 }}
  ports: [{name: postgres, port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "moorage.metadata" $this | nindent 2 }}
spec:
  # One is enough: scheduling goes on without it.
  replicas: 1
  serviceName: {{ .Release.Name }}-postgres
  selector:
    matchLabels:
      {{- include "moorage.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "moorage.selector" $this | nindent 8 }}
    spec:
      {{- /* The image's own account. */}}
      {{- include "moorage.pod" (list $ 999) | nindent 6 }}
      containers:
        - name: postgres
          image: {{ quote .Values.postgres.image }}
          args: [--ssl=on, --ssl_cert_file=/etc/postgres/tls/tls.crt, --ssl_key_file=/etc/postgres/tls/tls.key]
          env:
            - {name: POSTGRES_USER, value: moorage}
            - name: POSTGRES_PASSWORD
              {{- include "moorage.fromSecret" (list $ "postgres-password") | nindent 14 }}
            # Below the volume's root, which is not its own and may hold lost+found.
            - {name: PGDATA, value: /var/lib/postgresql/data/moorage}
          ports: [{name: postgres, containerPort: 5432}]
          readinessProbe: {exec: {command: [pg_isready, --host=127.0.0.1, --username=moorage]}, periodSeconds: 5, timeoutSeconds: 5}
          resources: {{ toJson .Values.postgres.resources }}
          {{- include "moorage.container" $ | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: tls, mountPath: /etc/postgres/tls, readOnly: true}
            - {name: sockets, mountPath: /var/run/postgresql}
            - {name: scratch, mountPath: /tmp}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - {name: tls, secret: {secretName: {{ include "moorage.internalTls" $ | quote }}, defaultMode: 288}} # 0440
        - {name: sockets, emptyDir: {}}
        - {name: scratch, emptyDir: {}}
        - {name: shared-memory, emptyDir: {medium: Memory, sizeLimit: 256Mi}}
  {{- include "moorage.claim" .Values.postgres | nindent 2 }}
{{- end }}
