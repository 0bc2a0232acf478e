# To see the records and the settings.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [machinerefreshes, poolrefreshes, refreshpolicies, refreshremediations, refreshremediationtemplates]
  verbs: [get, list, watch]
# To follow campaigns. Only a ClusterRoleBinding grants this.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [refreshcampaigns, campaigntargets, campaignreports]
  verbs: [get, list, watch]
# To see the fleet's settings, also in a dry run. Only a ClusterRoleBinding grants this.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [fleetrefreshpolicies]
  verbs: [get, list, watch]
# To find a Node's Machine, and to plan a dry run.
- apiGroups: ["cluster.x-k8s.io"]
  resources: [clusters, machinedeployments, machinesets, machinepools, machines, machinehealthchecks, machinedrainrules]
  verbs: [get, list, watch]
# To plan a dry run for a control plane.
- apiGroups: ["controlplane.cluster.x-k8s.io"]
  resources: [kubeadmcontrolplanes]
  verbs: [get, list, watch]
# To ask for, cancel and retry refreshes, also outside a window.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [machinerefreshes]
  verbs: [create, update, patch, delete]
# To see a refresh's steps with `kubectl describe` and `kubectl events`.
- apiGroups: [""]
  resources: [events]
  verbs: [get, list, watch]
# The same, for tools that use this API.
- apiGroups: ["events.k8s.io"]
  resources: [events]
  verbs: [get, list, watch]
