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
# To ask for, cancel and retry refreshes, and to change the settings.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [machinerefreshes, refreshpolicies, refreshremediationtemplates]
  verbs: [create, update, patch, delete]
# To change the settings of every namespace. Only a ClusterRoleBinding grants this.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [fleetrefreshpolicies]
  verbs: [create, update, patch, delete]
# To create, pause, approve and cancel campaigns, in any namespace. Only a ClusterRoleBinding grants this.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [refreshcampaigns]
  verbs: [create, update, patch, delete]
