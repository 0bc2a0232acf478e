machineDeployment:
  metadata:
    annotations:
      cluster.x-k8s.io/paused: refresh.cluster.x-k8s.io/claim
      refresh.cluster.x-k8s.io/claim: "{\"existing\":[\"<oldMachine>\"],\"format\":1,\"poolUid\":\"<machineDeployment.uid>\",\"replicas\":1,\"set\":\"<machineSet>\",\"sets\":{\"<machineSet>\":1},\"since\":\"2026-12-26T21:11:33.310315939Z\",\"spec\":\"<specDigest>\",\"targets\":[{\"attempt\":1,\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"<machineSet>\",\"uid\":\"<oldMachine.uid>\"}],\"timeout\":\"PT20M\"}"
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:11:33Z"
      message: "Machine <oldMachine>: Waits for Cluster API to see the new count of MachineSet <machineSet>."
      reason: RestoringReplicas
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"lowered\"},\"failures\":0,\"format\":1,\"replacement\":\"<spareMachine>\",\"requested\":\"2026-12-26T21:11:32.481411665Z\",\"trigger\":\"MachineAnnotation\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: lowered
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
    - lastTransitionTime: "2026-12-26T21:11:33Z"
      message: >-
        The drain waits for the checks of disruption budgets, local and zonal volumes,
        zones and the new Node's start-up.
      observedGeneration: 1
      reason: WorkloadsChecked
      status: "True"
      type: WorkloadsSafe
    - lastTransitionTime: "2026-12-26T21:11:33Z"
      message: Paused MachineDeployment lowered to refresh Machine <oldMachine>.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T21:11:44Z"
      message: Machine <spareMachine> takes over from <oldMachine>.
      observedGeneration: 1
      reason: ReplacementReady
      status: "True"
      type: ReplacementReady
    - lastTransitionTime: "2026-12-26T21:11:33Z"
      message: Waits for Cluster API to see the new count of MachineSet <machineSet>.
      observedGeneration: 1
      reason: RestoringReplicas
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2026-12-26T21:11:33Z"
      message: Waits for Cluster API to see the new count of MachineSet <machineSet>.
      observedGeneration: 1
      reason: RestoringReplicas
      status: "False"
      type: ReplicasRestored
    - lastTransitionTime: "2026-12-26T21:11:33Z"
      message: Waits for Cluster API to see the new count of MachineSet <machineSet>.
      observedGeneration: 1
      reason: RestoringReplicas
      status: Unknown
      type: Succeeded
    machineDeployment: lowered
    message: Waits for Cluster API to see the new count of MachineSet <machineSet>.
    nodeName: <oldNode>
    phase: Retiring
    replacement: <spareMachine>
    requestTime: "2026-12-26T21:11:32Z"
    startTime: "2026-12-26T21:11:33Z"
    trigger: MachineAnnotation
    waitingOn: RestoringReplicas
machineSet:
  spec:
    replicas: 1
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/delete-machine: refresh.cluster.x-k8s.io/retiring
      cluster.x-k8s.io/refresh: flagged by a test
      refresh.cluster.x-k8s.io/retiring: replaced-by=<spareMachine>
    deletionTimestamp: "2026-12-26T21:11:43Z"
    finalizers:
    - refresh.cluster.x-k8s.io/hold
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:11:33Z"
      message: Waits for Cluster API to see the new count of MachineSet <machineSet>.
      reason: RestoringReplicas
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
