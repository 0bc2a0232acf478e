# To see whether it is busy, and to remove a remediation-in-progress that our spare has caused.
- apiGroups: ["controlplane.cluster.x-k8s.io"]
  resources: [kubeadmcontrolplanes]
  verbs: [get, list, watch, patch]
# To write the Refreshing condition.
- apiGroups: ["controlplane.cluster.x-k8s.io"]
  resources: [kubeadmcontrolplanes/status]
  verbs: [patch]
# To change the cloned-from-name of the flagged Machine's infrastructure machine, whose kind is the provider's.
- apiGroups: ["infrastructure.cluster.x-k8s.io"]
  resources: ["*"]
  verbs: [get, patch]
# The same for vSphere in supervisor mode, which has a group of its own.
- apiGroups: ["vmware.infrastructure.cluster.x-k8s.io"]
  resources: [vspheremachines]
  verbs: [get, patch]
