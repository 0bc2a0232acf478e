# To elect one replica as the leader.
- apiGroups: ["coordination.k8s.io"]
  resources: [leases]
  verbs: [get, create, patch]
