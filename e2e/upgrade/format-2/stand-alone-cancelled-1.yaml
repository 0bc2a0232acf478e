# Before the next step: patch machines.
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"MachineSet/<pool>\"},\"failures\":0,\"format\":1,\"requested\":\"2027-01-02T12:25:48.319484611Z\",\"settings\":{},\"trigger\":\"MachineAnnotation\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/set-name: <pool>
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
    - lastTransitionTime: "2027-01-02T12:25:50Z"
      message: >-
        The drain waits for the checks of disruption budgets, protected pods, local and
        zonal volumes, zones and the new Node's start-up.
      observedGeneration: 1
      reason: WorkloadsChecked
      status: "True"
      type: WorkloadsSafe
    - lastTransitionTime: "2027-01-02T12:25:50Z"
      message: >-
        Machine <oldMachine> is detached from its set in MachineSet <pool>, which makes
        another.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2027-01-02T12:25:50Z"
      message: "The new Machine <spareMachine> has no Node. Attempt 1 of 3 may take 20m. To stop: kubectl refresh cancel <oldMachine>"
      observedGeneration: 1
      reason: WaitingForReplacement
      status: "False"
      type: ReplacementReady
    - lastTransitionTime: "2027-01-02T12:25:50Z"
      message: Machine <oldMachine> stays until its replacement is ready.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2027-01-02T12:25:50Z"
      message: MachineSet <pool> is done with Machine <oldMachine> once that is deleting.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: ReplicasRestored
    - lastTransitionTime: "2027-01-02T12:25:50Z"
      message: "The new Machine <spareMachine> has no Node. Attempt 1 of 3 may take 20m. To stop: kubectl refresh cancel <oldMachine>"
      observedGeneration: 1
      reason: WaitingForReplacement
      status: Unknown
      type: Succeeded
    message: "The new Machine <spareMachine> has no Node. Attempt 1 of 3 may take 20m. To stop: kubectl refresh cancel <oldMachine>"
    nodeName: <oldNode>
    phase: Surging
    pool: MachineSet/<pool>
    replacement: <spareMachine>
    requestTime: "2027-01-02T12:25:48Z"
    startTime: "2027-01-02T12:25:48Z"
    strategy: Detach
    trigger: MachineAnnotation
    waitingOn: WaitingForReplacement
machineSet:
  spec:
    replicas: 1
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:25:50Z"
      message: "Machine <oldMachine>: The new Machine <spareMachine> cannot take over yet. To see more: kubectl refresh status <oldMachine>"
      reason: WaitingForReplacement
      status: "True"
      type: Refreshing
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/refresh: flagged by a test
      refresh.cluster.x-k8s.io/attempt: "{\"baseline\":{\"at\":\"2027-01-02T12:25:50.402208854Z\",\"check\":\"<baselineDigest>\",\"existing\":[\"<oldMachine>\"],\"replicas\":1},\"format\":2,\"since\":\"2027-01-02T12:25:48.855850037Z\",\"strategy\":\"Detach\",\"target\":{\"attempt\":1,\"clock\":{\"stoppedFor\":\"PT1.233751488S\"},\"dropped\":{\"failed\":false,\"message\":\"The refresh was cancelled. Machine <oldMachine> stays.\",\"reason\":\"Cancelled\"},\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"<pool>\",\"uid\":\"<oldMachine.uid>\"},\"timeout\":\"PT20M\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/set-name: machine-refresh.detached
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: MachineSet
      name: <pool>
      uid: <machineSet.uid>
  spec:
    minReadySeconds: 0
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:25:50Z"
      message: "The new Machine <spareMachine> cannot take over yet. To see more: kubectl refresh status <oldMachine>"
      reason: WaitingForReplacement
      status: "True"
      type: Refreshing
oldNode: {}
spareMachine: {}
