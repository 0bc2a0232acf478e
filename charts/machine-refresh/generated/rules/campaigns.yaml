# To run the campaigns, and to mark each so that a restored copy does not run.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [refreshcampaigns]
  verbs: [list, watch, patch]
# To report on them.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [refreshcampaigns/status]
  verbs: [patch]
# To store which Machines each has chosen.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [campaigntargets]
  verbs: [get, create]
# To store what became of those.
- apiGroups: ["refresh.cluster.x-k8s.io"]
  resources: [campaignreports]
  verbs: [create, patch]
