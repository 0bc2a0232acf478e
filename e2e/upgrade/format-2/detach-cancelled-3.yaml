# Before the next step: patch machines.
machineDeployment:
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: "Machine <oldMachine>: The refresh was cancelled. Machine <oldMachine> stays. Waits for Cluster API to begin deleting Machine <spareMachine>."
      reason: Cancelled
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"<pool>\"},\"failures\":0,\"format\":1,\"requested\":\"2027-01-02T12:25:51.23391829Z\",\"settings\":{\"strategy\":\"Detach\"},\"trigger\":\"MachineAnnotation\"}"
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
      message: >-
        Machine <oldMachine> is detached from its set in MachineDeployment <pool>,
        which makes another.
      observedGeneration: 2
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: >-
        The refresh was cancelled. Machine <oldMachine> stays. Waits for Cluster API to
        begin deleting Machine <spareMachine>.
      observedGeneration: 2
      reason: Cancelled
      status: "False"
      type: ReplacementReady
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: >-
        The refresh was cancelled. Machine <oldMachine> stays. Waits for Cluster API to
        begin deleting Machine <spareMachine>.
      observedGeneration: 2
      reason: Cancelled
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: >-
        The refresh was cancelled. Machine <oldMachine> stays. Waits for Cluster API to
        begin deleting Machine <spareMachine>.
      observedGeneration: 2
      reason: Cancelled
      status: "False"
      type: ReplicasRestored
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: >-
        The refresh was cancelled. Machine <oldMachine> stays. Waits for Cluster API to
        begin deleting Machine <spareMachine>.
      observedGeneration: 2
      reason: Cancelled
      status: Unknown
      type: Succeeded
    machineDeployment: <pool>
    message: >-
      The refresh was cancelled. Machine <oldMachine> stays. Waits for Cluster API to
      begin deleting Machine <spareMachine>.
    nodeName: <oldNode>
    phase: RollingBack
    requestTime: "2027-01-02T12:25:51Z"
    startTime: "2027-01-02T12:25:51Z"
    strategy: Detach
    trigger: MachineAnnotation
    waitingOn: Cancelled
machineSet:
  spec:
    replicas: 1
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/refresh: flagged by a test
      refresh.cluster.x-k8s.io/attempt: "{\"baseline\":{\"at\":\"2027-01-02T12:25:53.568134594Z\",\"check\":\"<baselineDigest>\",\"existing\":[\"<oldMachine>\"],\"replicas\":1},\"format\":2,\"since\":\"2027-01-02T12:25:51.614082929Z\",\"strategy\":\"Detach\",\"target\":{\"attempt\":1,\"clock\":{\"stoppedFor\":\"PT1.721296739S\"},\"dropped\":{\"failed\":false,\"message\":\"The refresh was cancelled. Machine <oldMachine> stays.\",\"reason\":\"Cancelled\"},\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"<machineSet>\",\"uid\":\"<oldMachine.uid>\"},\"timeout\":\"PT20M\"}"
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
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: >-
        The refresh was cancelled. Machine <oldMachine> stays. Waits for Cluster API to
        begin deleting Machine <spareMachine>.
      reason: Cancelled
      status: "True"
      type: Refreshing
oldNode: {}
spareMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/delete-machine: refresh.cluster.x-k8s.io/retiring
      refresh.cluster.x-k8s.io/retiring: spare-for=<oldMachine>
    deletionTimestamp: "2027-01-02T12:25:58Z"
    finalizers:
    - refresh.cluster.x-k8s.io/hold
