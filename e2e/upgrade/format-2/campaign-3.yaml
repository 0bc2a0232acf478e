# While it is paused.
campaign:
  spec:
    approvedStage: 1
    paused: true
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
      message: "It is paused. To go on: kubectl refresh resume campaign/<campaign>"
      observedGeneration: 3
      reason: Paused
      status: Unknown
      type: Succeeded
    failed: 0
    gone: 0
    leftOut: 0
    message: "It is paused. To go on: kubectl refresh resume campaign/<campaign>"
    pending: 0
    progress: 1O
    replaced: 0
    skipped: 0
    stage: 1
    stageStartTime: "2027-01-02T12:26:11Z"
    targets: 1
    triedBeforeStage: 0
    waitingOn: Paused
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
machineDeployment:
  metadata:
    annotations:
      cluster.x-k8s.io/paused: refresh.cluster.x-k8s.io/claim
      refresh.cluster.x-k8s.io/claim: "{\"existing\":[\"<oldMachine>\"],\"format\":1,\"poolUid\":\"<machineDeployment.uid>\",\"replicas\":1,\"set\":\"<machineSet>\",\"setVersion\":2453,\"sets\":{\"<machineSet>\":1},\"since\":\"2027-01-02T12:26:11.580375978Z\",\"spec\":\"<specDigest>\",\"targets\":[{\"attempt\":1,\"machine\":\"<oldMachine>\",\"record\":\"<campaignTargets>-<oldMachine>\",\"set\":\"<machineSet>\",\"uid\":\"<oldMachine.uid>\"}],\"timeout\":\"PT20M\"}"
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:26:11Z"
      message: "Machine <oldMachine>: The new Machine <spareMachine> cannot take over yet. To see more: kubectl refresh status <oldMachine>"
      reason: WaitingForReplacement
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      gate.refresh.cluster.x-k8s.io/campaign: Paused
      refresh.cluster.x-k8s.io/campaign-stage: "1"
      refresh.cluster.x-k8s.io/campaign-uid: <campaign.uid>
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"Campaign\":\"\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"<pool>\"},\"failures\":0,\"format\":1,\"requested\":\"2027-01-02T12:26:11Z\",\"settings\":{},\"trigger\":\"Campaign\"}"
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
    - lastTransitionTime: "2027-01-02T12:26:11Z"
      message: "The new Machine <spareMachine> has no Node. Attempt 1 of 3 may take 20m. To stop: kubectl refresh cancel <campaignTargets>-<oldMachine>"
      observedGeneration: 1
      reason: WaitingForReplacement
      status: "False"
      type: ReplacementReady
    - lastTransitionTime: "2027-01-02T12:26:11Z"
      message: Machine <oldMachine> stays until its replacement is ready.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2027-01-02T12:26:11Z"
      message: MachineDeployment <pool> is scaled back once Machine <oldMachine> is deleting.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: ReplicasRestored
    - lastTransitionTime: "2027-01-02T12:26:11Z"
      message: "The new Machine <spareMachine> has no Node. Attempt 1 of 3 may take 20m. To stop: kubectl refresh cancel <campaignTargets>-<oldMachine>"
      observedGeneration: 1
      reason: WaitingForReplacement
      status: Unknown
      type: Succeeded
    machineDeployment: <pool>
    message: "The new Machine <spareMachine> has no Node. Attempt 1 of 3 may take 20m. To stop: kubectl refresh cancel <campaignTargets>-<oldMachine>"
    nodeName: <oldNode>
    phase: Surging
    replacement: <spareMachine>
    requestTime: "2027-01-02T12:26:11Z"
    startTime: "2027-01-02T12:26:11Z"
    strategy: Surge
    trigger: Campaign
    waitingOn: WaitingForReplacement
machineSet:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/surge: "2027-01-02T12:26:12.714017897Z"
  spec:
    replicas: 2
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
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:26:11Z"
      message: "The new Machine <spareMachine> cannot take over yet. To see more: kubectl refresh status <oldMachine>"
      reason: WaitingForReplacement
      status: "True"
      type: Refreshing
oldNode: {}
spareMachine: {}
