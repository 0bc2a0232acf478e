# Before the next step: patch machines.
machineDeployment:
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:32:22Z"
      message: "Machine <oldMachine>: The refresh was cancelled. Machine <oldMachine> stays. Waits for MachineSet <machineSet> to count the Machine again."
      reason: Cancelled
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"<pool>\"},\"cancelSeen\":true,\"ending\":{\"at\":\"2027-01-02T12:32:24Z\",\"message\":\"The refresh was cancelled. Machine <oldMachine> stays.\",\"outcome\":\"Cancelled\",\"reason\":\"Cancelled\"},\"failures\":0,\"format\":1,\"requested\":\"2027-01-02T12:32:21.443758498Z\",\"settings\":{\"strategy\":\"Detach\"},\"trigger\":\"MachineAnnotation\"}"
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
    - lastTransitionTime: "2027-01-02T12:32:22Z"
      message: >-
        The drain waits for the checks of disruption budgets, protected pods, local and
        zonal volumes, zones and the new Node's start-up.
      observedGeneration: 1
      reason: WorkloadsChecked
      status: "True"
      type: WorkloadsSafe
    - lastTransitionTime: "2027-01-02T12:32:22Z"
      message: >-
        Machine <oldMachine> is detached from its set in MachineDeployment <pool>,
        which makes another.
      observedGeneration: 2
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2027-01-02T12:32:22Z"
      message: >-
        The refresh was cancelled. Machine <oldMachine> stays. Waits for MachineSet
        <machineSet> to count the Machine again.
      observedGeneration: 2
      reason: Cancelled
      status: "False"
      type: ReplacementReady
    - lastTransitionTime: "2027-01-02T12:32:22Z"
      message: >-
        The refresh was cancelled. Machine <oldMachine> stays. Waits for MachineSet
        <machineSet> to count the Machine again.
      observedGeneration: 2
      reason: Cancelled
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2027-01-02T12:32:22Z"
      message: >-
        The refresh was cancelled. Machine <oldMachine> stays. Waits for MachineSet
        <machineSet> to count the Machine again.
      observedGeneration: 2
      reason: Cancelled
      status: "False"
      type: ReplicasRestored
    - lastTransitionTime: "2027-01-02T12:32:22Z"
      message: >-
        The refresh was cancelled. Machine <oldMachine> stays. Waits for MachineSet
        <machineSet> to count the Machine again.
      observedGeneration: 2
      reason: Cancelled
      status: Unknown
      type: Succeeded
    machineDeployment: <pool>
    message: >-
      The refresh was cancelled. Machine <oldMachine> stays. Waits for MachineSet
      <machineSet> to count the Machine again.
    nodeName: <oldNode>
    phase: RollingBack
    requestTime: "2027-01-02T12:32:21Z"
    startTime: "2027-01-02T12:32:21Z"
    strategy: Detach
    trigger: MachineAnnotation
    waitingOn: Cancelled
machineSet:
  metadata:
    annotations:
      cluster.x-k8s.io/paused: refresh.cluster.x-k8s.io/rollback
  spec:
    replicas: 1
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/refresh: flagged by a test
      refresh.cluster.x-k8s.io/attempt: "{\"baseline\":{\"at\":\"2027-01-02T12:32:22.659184101Z\",\"check\":\"<baselineDigest>\",\"existing\":[\"<oldMachine>\"],\"replicas\":1},\"format\":2,\"reattachedAt\":\"2027-01-02T12:32:24.439356851Z\",\"since\":\"2027-01-02T12:32:21.792204269Z\",\"strategy\":\"Detach\",\"target\":{\"attempt\":1,\"clock\":{\"stoppedAt\":\"2027-01-02T12:32:22.659184101Z\",\"stoppedFor\":\"PT0S\"},\"dropped\":{\"failed\":false,\"message\":\"The refresh was cancelled. Machine <oldMachine> stays.\",\"reason\":\"Cancelled\"},\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"<machineSet>\",\"uid\":\"<oldMachine.uid>\"},\"timeout\":\"PT20M\"}"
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
    minReadySeconds: 1
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:32:22Z"
      message: >-
        The refresh was cancelled. Machine <oldMachine> stays. Waits for MachineSet
        <machineSet> to count the Machine again.
      reason: Cancelled
      status: "True"
      type: Refreshing
oldNode: {}
