# While the spare boots.
machineDeployment:
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:41:44Z"
      message: "Machine <oldMachine>: The new Machine <spareMachine> cannot take over yet. To see more: kubectl refresh status <oldMachine>"
      reason: WaitingForReplacement
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"GuardedDelete\":\"\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"<pool>\"},\"failures\":0,\"format\":1,\"requested\":\"2027-01-02T12:41:44.049856555Z\",\"settings\":{\"guardDeletes\":true},\"trigger\":\"GuardedDelete\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: <pool>
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: Cluster
      name: prod
      uid: <cluster.uid>
  spec:
    machineName: <oldMachine>
    reason: Someone has deleted the Machine.
  status:
    attempts: 1
    clusterName: prod
    conditions:
    - lastTransitionTime: "2027-01-02T12:41:44Z"
      message: >-
        The drain waits for the checks of disruption budgets, protected pods, local and
        zonal volumes, zones and the new Node's start-up.
      observedGeneration: 1
      reason: WorkloadsChecked
      status: "True"
      type: WorkloadsSafe
    - lastTransitionTime: "2027-01-02T12:41:44Z"
      message: >-
        Machine <oldMachine> is detached from its set in MachineDeployment <pool>,
        which makes another.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2027-01-02T12:41:44Z"
      message: >-
        Machine <oldMachine> is deleted, and guardDeletes holds its drain for up to
        20m. The new Machine <spareMachine> has no Node.
      observedGeneration: 1
      reason: WaitingForReplacement
      status: "False"
      type: ReplacementReady
    - lastTransitionTime: "2027-01-02T12:41:44Z"
      message: Machine <oldMachine> stays until its replacement is ready.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2027-01-02T12:41:44Z"
      message: >-
        MachineDeployment <pool> is done with Machine <oldMachine> once that is
        deleting.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: ReplicasRestored
    - lastTransitionTime: "2027-01-02T12:41:44Z"
      message: >-
        Machine <oldMachine> is deleted, and guardDeletes holds its drain for up to
        20m. The new Machine <spareMachine> has no Node.
      observedGeneration: 1
      reason: WaitingForReplacement
      status: Unknown
      type: Succeeded
    machineDeployment: <pool>
    message: >-
      Machine <oldMachine> is deleted, and guardDeletes holds its drain for up to
      20m. The new Machine <spareMachine> has no Node.
    nodeName: <oldNode>
    phase: Surging
    replacement: <spareMachine>
    requestTime: "2027-01-02T12:41:44Z"
    startTime: "2027-01-02T12:41:43Z"
    strategy: Detach
    trigger: GuardedDelete
    waitingOn: WaitingForReplacement
machineSet:
  spec:
    replicas: 1
oldMachine:
  metadata:
    annotations:
      pre-drain.delete.hook.machine.cluster.x-k8s.io/machine-refresh-guard: guardDeletes
      refresh.cluster.x-k8s.io/attempt: "{\"baseline\":{\"at\":\"2027-01-02T12:41:43.923748656Z\",\"check\":\"<baselineDigest>\",\"existing\":[\"<oldMachine>\"],\"replicas\":1},\"format\":2,\"since\":\"2027-01-02T12:41:43.909424606Z\",\"strategy\":\"Detach\",\"target\":{\"attempt\":1,\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"<machineSet>\",\"uid\":\"<oldMachine.uid>\"},\"timeout\":\"PT20M\"}"
    deletionTimestamp: "2027-01-02T12:41:43Z"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: <pool>
      cluster.x-k8s.io/set-name: <machineSet>
      machine-template-hash: null
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: MachineDeployment
      name: <pool>
      uid: <machineDeployment.uid>
  spec:
    minReadySeconds: 0
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:41:44Z"
      message: "The new Machine <spareMachine> cannot take over yet. To see more: kubectl refresh status <oldMachine>"
      reason: WaitingForReplacement
      status: "True"
      type: Refreshing
oldNode: {}
spareMachine:
  metadata:
    annotations:
      pre-drain.delete.hook.machine.cluster.x-k8s.io/machine-refresh-guard: guardDeletes
