# To see whether a Cluster is paused, deleting or out of contact.
- apiGroups: ["cluster.x-k8s.io"]
  resources: [clusters]
  verbs: [get, list, watch]
# To name the check that asks, and to see when it overlooks a sick Machine.
- apiGroups: ["cluster.x-k8s.io"]
  resources: [machinehealthchecks]
  verbs: [list, watch]
# To pause and claim a pool, and to raise and lower its MachineSet.
- apiGroups: ["cluster.x-k8s.io"]
  resources: [machinedeployments, machinesets]
  verbs: [get, list, watch, patch]
# To detach, mark and delete the flagged Machine, or a spare.
- apiGroups: ["cluster.x-k8s.io"]
  resources: [machines]
  verbs: [get, list, watch, patch, delete]
# To write the Refreshing condition.
- apiGroups: ["cluster.x-k8s.io"]
  resources: [machines/status, machinedeployments/status]
  verbs: [patch]
# To keep the records, and remove them when they expire.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [machinerefreshes, poolrefreshes]
  verbs: [get, list, watch, create, patch, delete]
# To read the settings, and the health checks' requests.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [refreshpolicies, refreshremediations]
  verbs: [get, list, watch]
# To report on them.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [machinerefreshes/status, refreshpolicies/status]
  verbs: [patch]
# To record each step.
- apiGroups: ["events.k8s.io"]
  resources: [events]
  verbs: [create]
# To see a MachinePool's replicas, pause and annotation.
- apiGroups: ["cluster.x-k8s.io"]
  resources: [machinepools]
  verbs: [get, list, watch]
# To write the Refreshing condition on a MachinePool or a stand-alone MachineSet.
- apiGroups: ["cluster.x-k8s.io"]
  resources: [machinepools/status, machinesets/status]
  verbs: [patch]
# To see whether a Cluster's control plane, whose kind is the provider's, is being upgraded. A MachineSet makes no Machine meanwhile.
- apiGroups: ["controlplane.cluster.x-k8s.io"]
  resources: ["*"]
  verbs: [get]
