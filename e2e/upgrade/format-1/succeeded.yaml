machineDeployment: {}
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"succeeded\"},\"ending\":{\"at\":\"2026-12-26T21:12:44Z\",\"message\":\"Machine <spareMachine> has replaced <oldMachine>.\",\"outcome\":\"Succeeded\",\"reason\":\"Refreshed\"},\"failures\":0,\"format\":1,\"replacement\":\"<spareMachine>\",\"requested\":\"2026-12-26T21:12:17.043474538Z\",\"trigger\":\"MachineAnnotation\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: succeeded
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: Cluster
      name: prod
      uid: <cluster.uid>
  spec:
    machineName: <oldMachine>
    reason: flagged by a test
  status:
    attempts: 1
    clusterName: prod
    conditions:
    - lastTransitionTime: "2026-12-26T21:12:19Z"
      message: >-
        The drain waits for the checks of disruption budgets, local and zonal volumes,
        zones and the new Node's start-up.
      observedGeneration: 1
      reason: WorkloadsChecked
      status: "True"
      type: WorkloadsSafe
    - lastTransitionTime: "2026-12-26T21:12:19Z"
      message: Paused MachineDeployment succeeded to refresh Machine <oldMachine>.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T21:12:34Z"
      message: Machine <spareMachine> takes over from <oldMachine>.
      observedGeneration: 1
      reason: ReplacementReady
      status: "True"
      type: ReplacementReady
    - lastTransitionTime: "2026-12-26T21:12:47Z"
      message: Machine <oldMachine> is gone.
      observedGeneration: 1
      reason: MachineDeleted
      status: "True"
      type: MachineDeleted
    - lastTransitionTime: "2026-12-26T21:12:47Z"
      message: MachineDeployment succeeded is back with its owner.
      observedGeneration: 1
      reason: ReplicasRestored
      status: "True"
      type: ReplicasRestored
    - lastTransitionTime: "2026-12-26T21:12:47Z"
      message: Machine <spareMachine> has replaced <oldMachine>.
      observedGeneration: 1
      reason: Refreshed
      status: "True"
      type: Succeeded
    endTime: "2026-12-26T21:12:47Z"
    machineDeployment: succeeded
    message: Machine <spareMachine> has replaced <oldMachine>.
    nodeName: <oldNode>
    phase: Succeeded
    replacement: <spareMachine>
    requestTime: "2026-12-26T21:12:17Z"
    startTime: "2026-12-26T21:12:18Z"
    trigger: MachineAnnotation
machineSet:
  spec:
    replicas: 1
spareMachine: {}
spareNode: {}
