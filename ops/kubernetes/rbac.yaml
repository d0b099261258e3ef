# The rights of `moorage executor kubernetes`. docs/kubernetes.md says how to add namespaces.
apiVersion: v1
kind: Namespace
metadata: {name: moorage}
---
# Where jobs run unless the executor's settings say otherwise. Keep nothing else here.
apiVersion: v1
kind: Namespace
metadata:
  name: moorage-jobs
  labels: {pod-security.kubernetes.io/enforce: baseline}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: moorage-executor, namespace: moorage}
---
# Everywhere: to see what room there is, and to tell a pod why it waits.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: moorage-observe}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
  - {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [list]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
# In each namespace where it creates pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: moorage-jobs}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete]}
  - {apiGroups: [""], resources: [services], verbs: [create, get, delete]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [create, get, delete]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  # Only for input files and `moorage files`. A WebSocket needs both verbs.
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
---
# In each namespace whose pods may say `schedulerName: moorage`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: moorage-guests}
rules:
  - {apiGroups: [""], resources: [pods/binding, pods/eviction], verbs: [create]}
  # For a preempted pod that a disruption budget will not let go, or whose node is dead.
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: moorage-observe}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: moorage-observe}
subjects: [{kind: ServiceAccount, name: moorage-executor, namespace: moorage}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: moorage-jobs, namespace: moorage-jobs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: moorage-jobs}
subjects: [{kind: ServiceAccount, name: moorage-executor, namespace: moorage}]
