# To read a Cluster's kubeconfig while it has a refresh under way.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
# To know which pods the drain will skip.
- apiGroups: ["cluster.x-k8s.io"]
  resources: [machinedrainrules]
  verbs: [list]
