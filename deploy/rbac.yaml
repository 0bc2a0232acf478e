apiVersion: v1
kind: ServiceAccount
metadata:
  name: machine-refresh
  namespace: machine-refresh-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: machine-refresh
rules:
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinehealthchecks]
    verbs: [list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinesets]
    verbs: [get, list, watch, patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines/status, machinedeployments/status]
    verbs: [patch]
  - apiGroups: [refresh.cluster.x-k8s.io]
    resources: [machinerefreshes, poolrefreshes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [refresh.cluster.x-k8s.io]
    resources: [refreshpolicies, refreshremediations]
    verbs: [get, list, watch]
  - apiGroups: [refresh.cluster.x-k8s.io]
    resources: [machinerefreshes/status, refreshpolicies/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedrainrules]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: machine-refresh
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: machine-refresh}
subjects:
  - {kind: ServiceAccount, name: machine-refresh, namespace: machine-refresh-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: machine-refresh-leader-election
  namespace: machine-refresh-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: machine-refresh-leader-election
  namespace: machine-refresh-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machine-refresh-leader-election}
subjects:
  - {kind: ServiceAccount, name: machine-refresh, namespace: machine-refresh-system}
---
# Lets Cluster API's MachineHealthCheck controller make its requests.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: machine-refresh-health-checks
  labels:
    cluster.x-k8s.io/aggregate-to-manager: "true"
rules:
  - apiGroups: [refresh.cluster.x-k8s.io]
    resources: [refreshremediationtemplates]
    verbs: [get, list, watch]
  - apiGroups: [refresh.cluster.x-k8s.io]
    resources: [refreshremediations]
    verbs: [get, list, watch, create, delete]
