# Before the next step: patch machines.
machineDeployment:
  metadata:
    annotations:
      cluster.x-k8s.io/paused: refresh.cluster.x-k8s.io/claim
      refresh.cluster.x-k8s.io/claim: "{\"existing\":[\"<oldMachine>\"],\"format\":1,\"poolUid\":\"<machineDeployment.uid>\",\"replicas\":1,\"set\":\"<machineSet>\",\"setVersion\":1250,\"sets\":{\"<machineSet>\":1},\"since\":\"2027-01-02T12:25:51.869554031Z\",\"spec\":\"<specDigest>\",\"targets\":[{\"attempt\":1,\"dropped\":{\"failed\":false,\"message\":\"The refresh was cancelled. Machine <oldMachine> stays.\",\"reason\":\"Cancelled\"},\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"<machineSet>\",\"uid\":\"<oldMachine.uid>\"}],\"timeout\":\"PT20M\"}"
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: "Machine <oldMachine>: The new Machine <spareMachine> cannot take over yet. To see more: kubectl refresh status <oldMachine>"
      reason: WaitingForReplacement
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"<pool>\"},\"failures\":0,\"format\":1,\"requested\":\"2027-01-02T12:25:51.248651606Z\",\"settings\":{},\"trigger\":\"MachineAnnotation\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: <pool>
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: Cluster
      name: prod
      uid: <cluster.uid>
  spec:
    cancel: true
    machineName: <oldMachine>
    reason: flagged by a test
  status:
    attempts: 1
    clusterName: prod
    conditions:
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: >-
        The drain waits for the checks of disruption budgets, protected pods, local and
        zonal volumes, zones and the new Node's start-up.
      observedGeneration: 1
      reason: WorkloadsChecked
      status: "True"
      type: WorkloadsSafe
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: Paused MachineDeployment <pool> to refresh Machine <oldMachine>.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: "The new Machine <spareMachine> has no Node. Attempt 1 of 3 may take 20m. To stop: kubectl refresh cancel <oldMachine>"
      observedGeneration: 1
      reason: WaitingForReplacement
      status: "False"
      type: ReplacementReady
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: Machine <oldMachine> stays until its replacement is ready.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: MachineDeployment <pool> is scaled back once Machine <oldMachine> is deleting.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: ReplicasRestored
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: "The new Machine <spareMachine> has no Node. Attempt 1 of 3 may take 20m. To stop: kubectl refresh cancel <oldMachine>"
      observedGeneration: 1
      reason: WaitingForReplacement
      status: Unknown
      type: Succeeded
    machineDeployment: <pool>
    message: "The new Machine <spareMachine> has no Node. Attempt 1 of 3 may take 20m. To stop: kubectl refresh cancel <oldMachine>"
    nodeName: <oldNode>
    phase: Surging
    replacement: <spareMachine>
    requestTime: "2027-01-02T12:25:51Z"
    startTime: "2027-01-02T12:25:51Z"
    strategy: Surge
    trigger: MachineAnnotation
    waitingOn: WaitingForReplacement
machineSet:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/surge: "2027-01-02T12:25:52.857145215Z"
  spec:
    replicas: 2
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/refresh: flagged by a test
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
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: "The new Machine <spareMachine> cannot take over yet. To see more: kubectl refresh status <oldMachine>"
      reason: WaitingForReplacement
      status: "True"
      type: Refreshing
oldNode: {}
spareMachine: {}
