# Built from ops/Dockerfile, and pushed where the cluster can pull it. Required.
image: ""
imagePullSecrets: []

# The executor-api, as grpcs://HOST:50052. Required.
url: ""
# A Secret whose key "token" holds one that `moorage executor invite` has made. Required.
tokenSecret: ""
# A Secret whose key "ca.crt" signed the executor-api's certificate. Without one, the public authorities count.
caSecret: ""

# Of the executor. Each cluster needs its own.
name: kubernetes
# More options of `moorage executor kubernetes`, such as --pool=gpu.
options: []
# Its settings file, of docs/kubernetes.md. It gets its rights in just the namespaces that are named there.
settings: {}
# Makes those of the queues' namespaces that do not exist, at the Pod Security Standard "baseline".
createNamespaces: true
# Variables of docs/settings.md.
environment:
  MOORAGE_LOG_FORMAT: json

# For its identity, without which it would not know its own pods, and for finished jobs' output and files.
storage: 20Gi
storageClass: ""
resources: {requests: {cpu: 250m, memory: 512Mi}}

nodeSelector: {}
tolerations: []
priorityClassName: ""
