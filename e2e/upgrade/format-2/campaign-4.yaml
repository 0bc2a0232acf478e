# Before its status says that the Machine is replaced.
campaign:
  spec:
    approvedStage: 1
    paused: false
    stages:
    - approval: Manual
      count: 1
    targets:
      namespaces:
      - <namespace>
  status:
    active: 1
    conditions:
    - lastTransitionTime: "2027-01-02T12:26:11Z"
      message: Stage 1 has 1 to go.
      observedGeneration: 4
      reason: Refreshing
      status: Unknown
      type: Succeeded
    failed: 0
    gone: 0
    leftOut: 0
    message: Stage 1 has 1 to go.
    pending: 0
    progress: 1O
    replaced: 0
    skipped: 0
    stage: 1
    stageStartTime: "2027-01-02T12:26:11Z"
    targets: 1
    triedBeforeStage: 0
    waitingOn: Refreshing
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
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/campaign-stage: "1"
      refresh.cluster.x-k8s.io/campaign-uid: <campaign.uid>
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"Campaign\":\"\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"<pool>\"},\"ending\":{\"at\":\"2027-01-02T12:26:17Z\",\"message\":\"Machine <spareMachine> has replaced <oldMachine>.\",\"outcome\":\"Succeeded\",\"reason\":\"Refreshed\"},\"failures\":0,\"format\":1,\"replacement\":\"<spareMachine>\",\"requested\":\"2027-01-02T12:26:11Z\",\"settings\":{},\"trigger\":\"Campaign\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: <pool>
      refresh.cluster.x-k8s.io/campaign: <campaign>
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: Cluster
      name: prod
      uid: <cluster.uid>
  spec:
    machineName: <oldMachine>
  status:
    attempts: 1
    clusterName: prod
    conditions:
    - lastTransitionTime: "2027-01-02T12:26:11Z"
      message: >-
        The drain waits for the checks of disruption budgets, protected pods, local and
        zonal volumes, zones and the new Node's start-up.
      observedGeneration: 1
      reason: WorkloadsChecked
      status: "True"
      type: WorkloadsSafe
    - lastTransitionTime: "2027-01-02T12:26:11Z"
      message: Paused MachineDeployment <pool> to refresh Machine <oldMachine>.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2027-01-02T12:26:16Z"
      message: Machine <spareMachine> takes over from <oldMachine>.
      observedGeneration: 1
      reason: ReplacementReady
      status: "True"
      type: ReplacementReady
    - lastTransitionTime: "2027-01-02T12:26:17Z"
      message: Machine <oldMachine> is gone.
      observedGeneration: 1
      reason: MachineDeleted
      status: "True"
      type: MachineDeleted
    - lastTransitionTime: "2027-01-02T12:26:17Z"
      message: MachineDeployment <pool> is back with its owner.
      observedGeneration: 1
      reason: ReplicasRestored
      status: "True"
      type: ReplicasRestored
    - lastTransitionTime: "2027-01-02T12:26:17Z"
      message: Machine <spareMachine> has replaced <oldMachine>.
      observedGeneration: 1
      reason: Refreshed
      status: "True"
      type: Succeeded
    endTime: "2027-01-02T12:26:17Z"
    machineDeployment: <pool>
    message: Machine <spareMachine> has replaced <oldMachine>.
    nodeName: <oldNode>
    phase: Succeeded
    replacement: <spareMachine>
    replacementNodeName: <spareNode>
    requestTime: "2027-01-02T12:26:11Z"
    startTime: "2027-01-02T12:26:11Z"
    strategy: Surge
    trigger: Campaign
machineSet:
  spec:
    replicas: 1
spareMachine: {}
spareNode: {}
