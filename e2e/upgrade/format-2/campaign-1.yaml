# Before the approval.
campaign:
  spec:
    stages:
    - approval: Manual
      count: 1
    targets:
      namespaces:
      - <namespace>
  status:
    active: 0
    conditions:
    - lastTransitionTime: "2027-01-02T12:26:11Z"
      message: "Stage 1, with 1 of the targets, waits for approval. To give it: kubectl refresh approve campaign/<campaign>"
      observedGeneration: 1
      reason: Approval
      status: Unknown
      type: Succeeded
    failed: 0
    gone: 0
    leftOut: 0
    message: "Stage 1, with 1 of the targets, waits for approval. To give it: kubectl refresh approve campaign/<campaign>"
    pending: 1
    progress: 1P
    replaced: 0
    skipped: 0
    stage: 0
    targets: 1
    unapprovedStage: 1
    waitingOn: Approval
campaignTargets:
  metadata:
    labels:
      refresh.cluster.x-k8s.io/campaign: <campaign>
    ownerReferences:
    - apiVersion: refresh.cluster.x-k8s.io/v1alpha1
      kind: RefreshCampaign
      name: <campaign>
      uid: <campaign.uid>
  spec:
    instance: <namespace>/
    leftOut: 0
    leftOutMessage: ""
    machines:
    - <namespace>/<oldMachine>/<oldMachine.shortUid>
machineDeployment: {}
machineSet:
  spec:
    replicas: 1
oldMachine:
  metadata:
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: <pool>
      cluster.x-k8s.io/set-name: <machineSet>
      machine-template-hash: <templateHash>
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      blockOwnerDeletion: true
      controller: true
      kind: MachineSet
      name: <machineSet>
      uid: <machineSet.uid>
  spec:
    minReadySeconds: null
oldNode: {}
