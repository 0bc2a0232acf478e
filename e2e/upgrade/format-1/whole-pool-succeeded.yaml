machineDeployment:
  metadata:
    annotations:
      cluster.x-k8s.io/refresh: all
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:13:13Z"
      message: Every Machine that the annotation meant is replaced. A new value asks again.
      reason: Refreshed
      status: "False"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"WholePool\":\"e6f09b190519daa4\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"whole-pool-succeeded\"},\"ending\":{\"at\":\"2026-12-26T21:13:13Z\",\"message\":\"Machine <spareMachine> has replaced <oldMachine>.\",\"outcome\":\"Succeeded\",\"reason\":\"Refreshed\"},\"failures\":0,\"format\":1,\"replacement\":\"<spareMachine>\",\"requested\":\"2026-12-26T21:12:32.849839729Z\",\"trigger\":\"WholePool\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: whole-pool-succeeded
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: Cluster
      name: prod
      uid: <cluster.uid>
  spec:
    machineName: <oldMachine>
    reason: MachineDeployment whole-pool-succeeded is annotated as a whole.
  status:
    attempts: 1
    clusterName: prod
    conditions:
    - lastTransitionTime: "2026-12-26T21:12:35Z"
      message: >-
        The drain waits for the checks of disruption budgets, local and zonal volumes,
        zones and the new Node's start-up.
      observedGeneration: 1
      reason: WorkloadsChecked
      status: "True"
      type: WorkloadsSafe
    - lastTransitionTime: "2026-12-26T21:12:35Z"
      message: Paused MachineDeployment whole-pool-succeeded to refresh Machine <oldMachine>.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T21:12:53Z"
      message: Machine <spareMachine> takes over from <oldMachine>.
      observedGeneration: 1
      reason: ReplacementReady
      status: "True"
      type: ReplacementReady
    - lastTransitionTime: "2026-12-26T21:13:16Z"
      message: Machine <oldMachine> is gone.
      observedGeneration: 1
      reason: MachineDeleted
      status: "True"
      type: MachineDeleted
    - lastTransitionTime: "2026-12-26T21:13:16Z"
      message: MachineDeployment whole-pool-succeeded is back with its owner.
      observedGeneration: 1
      reason: ReplicasRestored
      status: "True"
      type: ReplicasRestored
    - lastTransitionTime: "2026-12-26T21:13:16Z"
      message: Machine <spareMachine> has replaced <oldMachine>.
      observedGeneration: 1
      reason: Refreshed
      status: "True"
      type: Succeeded
    endTime: "2026-12-26T21:13:16Z"
    machineDeployment: whole-pool-succeeded
    message: Machine <spareMachine> has replaced <oldMachine>.
    nodeName: <oldNode>
    phase: Succeeded
    replacement: <spareMachine>
    requestTime: "2026-12-26T21:12:32Z"
    startTime: "2026-12-26T21:12:34Z"
    trigger: WholePool
machineSet:
  spec:
    replicas: 1
poolRefresh:
  metadata:
    labels:
      cluster.x-k8s.io/cluster-name: prod
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: MachineDeployment
      name: whole-pool-succeeded
      uid: <machineDeployment.uid>
  spec:
    machines:
    - <oldMachine>
    value: all
spareMachine: {}
spareNode: {}
