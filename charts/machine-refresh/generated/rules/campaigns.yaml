# To run the campaigns.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [refreshcampaigns]
  verbs: [list, watch]
# To report on them.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [refreshcampaigns/status]
  verbs: [patch]
# To store which Machines each has chosen.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [campaigntargets]
  verbs: [get, create]
