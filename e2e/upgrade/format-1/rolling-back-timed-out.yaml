machineDeployment:
  metadata:
    annotations:
      cluster.x-k8s.io/paused: refresh.cluster.x-k8s.io/claim
      refresh.cluster.x-k8s.io/claim: "{\"existing\":[\"<oldMachine>\"],\"format\":1,\"poolUid\":\"<machineDeployment.uid>\",\"replicas\":1,\"set\":\"<machineSet>\",\"sets\":{\"<machineSet>\":1},\"since\":\"2026-12-26T21:12:14.558889898Z\",\"spec\":\"<specDigest>\",\"targets\":[{\"attempt\":1,\"dropped\":{\"failed\":true,\"message\":\"The time of 5s ran out. The new Machine <spareMachine> has no Node.\",\"reason\":\"ProvisionTimeout\"},\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"<machineSet>\",\"uid\":\"<oldMachine.uid>\"}],\"timeout\":\"PT5S\"}"
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:12:15Z"
      message: "Machine <oldMachine>: The time of 5s ran out. The new Machine <spareMachine> has no Node. Waits for Cluster API to begin deleting Machine <spareMachine>."
      reason: ProvisionTimeout
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"rolling-back-timed-out\"},\"failures\":1,\"format\":1,\"lastFailure\":{\"message\":\"The time of 5s ran out. The new Machine <spareMachine> has no Node.\",\"reason\":\"ProvisionTimeout\"},\"requested\":\"2026-12-26T21:12:14.082223692Z\",\"trigger\":\"MachineAnnotation\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: rolling-back-timed-out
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
    - lastTransitionTime: "2026-12-26T21:12:15Z"
      message: >-
        The drain waits for the checks of disruption budgets, local and zonal volumes,
        zones and the new Node's start-up.
      observedGeneration: 1
      reason: WorkloadsChecked
      status: "True"
      type: WorkloadsSafe
    - lastTransitionTime: "2026-12-26T21:12:15Z"
      message: Paused MachineDeployment rolling-back-timed-out to refresh Machine <oldMachine>.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T21:12:15Z"
      message: >-
        The time of 5s ran out. The new Machine <spareMachine> has no Node. Waits for
        Cluster API to begin deleting Machine <spareMachine>.
      observedGeneration: 1
      reason: ProvisionTimeout
      status: "False"
      type: ReplacementReady
    - lastTransitionTime: "2026-12-26T21:12:15Z"
      message: >-
        The time of 5s ran out. The new Machine <spareMachine> has no Node. Waits for
        Cluster API to begin deleting Machine <spareMachine>.
      observedGeneration: 1
      reason: ProvisionTimeout
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2026-12-26T21:12:15Z"
      message: >-
        The time of 5s ran out. The new Machine <spareMachine> has no Node. Waits for
        Cluster API to begin deleting Machine <spareMachine>.
      observedGeneration: 1
      reason: ProvisionTimeout
      status: "False"
      type: ReplicasRestored
    - lastTransitionTime: "2026-12-26T21:12:15Z"
      message: >-
        The time of 5s ran out. The new Machine <spareMachine> has no Node. Waits for
        Cluster API to begin deleting Machine <spareMachine>.
      observedGeneration: 1
      reason: ProvisionTimeout
      status: Unknown
      type: Succeeded
    machineDeployment: rolling-back-timed-out
    message: >-
      The time of 5s ran out. The new Machine <spareMachine> has no Node. Waits for
      Cluster API to begin deleting Machine <spareMachine>.
    nodeName: <oldNode>
    phase: RollingBack
    requestTime: "2026-12-26T21:12:14Z"
    startTime: "2026-12-26T21:12:14Z"
    trigger: MachineAnnotation
    waitingOn: ProvisionTimeout
machineSet:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/surge: "2026-12-26T21:12:15.962152205Z"
  spec:
    replicas: 2
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/refresh: flagged by a test
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:12:15Z"
      message: >-
        The time of 5s ran out. The new Machine <spareMachine> has no Node. Waits for
        Cluster API to begin deleting Machine <spareMachine>.
      reason: ProvisionTimeout
      status: "True"
      type: Refreshing
oldNode: {}
spareMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/delete-machine: refresh.cluster.x-k8s.io/retiring
      refresh.cluster.x-k8s.io/node-marked: "true"
      refresh.cluster.x-k8s.io/retiring: spare-for=<oldMachine>
    deletionTimestamp: "2026-12-26T21:12:28Z"
    finalizers:
    - refresh.cluster.x-k8s.io/hold
