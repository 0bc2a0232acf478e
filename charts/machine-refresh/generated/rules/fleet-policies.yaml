# To read the fleet's settings.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [fleetrefreshpolicies]
  verbs: [list, watch]
# To report on them.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [fleetrefreshpolicies/status]
  verbs: [patch]
