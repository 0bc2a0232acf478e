# To read the template that a MachineHealthCheck names.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [refreshremediationtemplates]
  verbs: [get, list, watch]
# To ask for a sick Machine's refresh, and to withdraw the request.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [refreshremediations]
  verbs: [get, list, watch, create, delete]
