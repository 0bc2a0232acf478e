# To see the controller's release, flags and replicas.
- apiGroups: ["apps"]
  resources: [deployments]
  verbs: [list]
# To see whether a replica leads.
- apiGroups: ["coordination.k8s.io"]
  resources: [leases]
  verbs: [list]
