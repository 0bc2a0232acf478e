machineDeployment:
  metadata:
    annotations:
      cluster.x-k8s.io/paused: refresh.cluster.x-k8s.io/claim
      refresh.cluster.x-k8s.io/claim: "{\"existing\":[\"<oldMachine>\"],\"format\":1,\"poolUid\":\"<machineDeployment.uid>\",\"replicas\":1,\"set\":\"<machineSet>\",\"sets\":{\"<machineSet>\":1},\"since\":\"2026-12-26T21:11:34.283235428Z\",\"spec\":\"<specDigest>\",\"targets\":[{\"attempt\":1,\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"<machineSet>\",\"uid\":\"<oldMachine.uid>\"}],\"timeout\":\"PT20M\"}"
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:11:34Z"
      message: "Machine <oldMachine>: Waits for Cluster API to begin deleting Machine <oldMachine>."
      reason: DeletingMachine
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"deleted\"},\"failures\":0,\"format\":1,\"replacement\":\"<spareMachine>\",\"requested\":\"2026-12-26T21:11:33.537751033Z\",\"trigger\":\"MachineAnnotation\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: deleted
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
    - lastTransitionTime: "2026-12-26T21:11:34Z"
      message: >-
        The drain waits for the checks of disruption budgets, local and zonal volumes,
        zones and the new Node's start-up.
      observedGeneration: 1
      reason: WorkloadsChecked
      status: "True"
      type: WorkloadsSafe
    - lastTransitionTime: "2026-12-26T21:11:34Z"
      message: Paused MachineDeployment deleted to refresh Machine <oldMachine>.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T21:11:45Z"
      message: Machine <spareMachine> takes over from <oldMachine>.
      observedGeneration: 1
      reason: ReplacementReady
      status: "True"
      type: ReplacementReady
    - lastTransitionTime: "2026-12-26T21:11:34Z"
      message: Waits for Cluster API to begin deleting Machine <oldMachine>.
      observedGeneration: 1
      reason: DeletingMachine
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2026-12-26T21:11:34Z"
      message: Waits for Cluster API to begin deleting Machine <oldMachine>.
      observedGeneration: 1
      reason: DeletingMachine
      status: "False"
      type: ReplicasRestored
    - lastTransitionTime: "2026-12-26T21:11:34Z"
      message: Waits for Cluster API to begin deleting Machine <oldMachine>.
      observedGeneration: 1
      reason: DeletingMachine
      status: Unknown
      type: Succeeded
    machineDeployment: deleted
    message: Waits for Cluster API to begin deleting Machine <oldMachine>.
    nodeName: <oldNode>
    phase: Retiring
    replacement: <spareMachine>
    requestTime: "2026-12-26T21:11:33Z"
    startTime: "2026-12-26T21:11:34Z"
    trigger: MachineAnnotation
    waitingOn: DeletingMachine
machineSet:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/surge: "2026-12-26T21:11:36.459103229Z"
  spec:
    replicas: 2
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/delete-machine: refresh.cluster.x-k8s.io/retiring
      cluster.x-k8s.io/refresh: flagged by a test
      refresh.cluster.x-k8s.io/retiring: replaced-by=<spareMachine>
    deletionTimestamp: "2026-12-26T21:11:44Z"
    finalizers:
    - refresh.cluster.x-k8s.io/hold
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:11:34Z"
      message: Waits for Cluster API to begin deleting Machine <oldMachine>.
      reason: DeletingMachine
      status: "True"
      type: Refreshing
oldNode: {}
spareMachine:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/node-marked: "true"
spareNode:
  metadata:
    annotations:
      cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
      refresh.cluster.x-k8s.io/shielded: "true"
