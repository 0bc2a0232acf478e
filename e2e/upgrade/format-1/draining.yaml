machineDeployment:
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:12:04Z"
      message: "Machine <oldMachine>: Waits for Cluster API to delete Machine <oldMachine>. Waiting for SimMachine to be deleted."
      reason: Draining
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"draining\"},\"failures\":0,\"format\":1,\"replacement\":\"<spareMachine>\",\"requested\":\"2026-12-26T21:12:02.425663491Z\",\"trigger\":\"MachineAnnotation\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: draining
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
    - lastTransitionTime: "2026-12-26T21:12:04Z"
      message: >-
        The drain waits for the checks of disruption budgets, local and zonal volumes,
        zones and the new Node's start-up.
      observedGeneration: 1
      reason: WorkloadsChecked
      status: "True"
      type: WorkloadsSafe
    - lastTransitionTime: "2026-12-26T21:12:04Z"
      message: Paused MachineDeployment draining to refresh Machine <oldMachine>.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T21:12:14Z"
      message: Machine <spareMachine> takes over from <oldMachine>.
      observedGeneration: 1
      reason: ReplacementReady
      status: "True"
      type: ReplacementReady
    - lastTransitionTime: "2026-12-26T21:12:04Z"
      message: >-
        Waits for Cluster API to delete Machine <oldMachine>. Waiting for SimMachine to
        be deleted.
      observedGeneration: 1
      reason: Draining
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2026-12-26T21:12:25Z"
      message: MachineDeployment draining is back with its owner.
      observedGeneration: 1
      reason: ReplicasRestored
      status: "True"
      type: ReplicasRestored
    - lastTransitionTime: "2026-12-26T21:12:04Z"
      message: >-
        Waits for Cluster API to delete Machine <oldMachine>. Waiting for SimMachine to
        be deleted.
      observedGeneration: 1
      reason: Draining
      status: Unknown
      type: Succeeded
    machineDeployment: draining
    message: >-
      Waits for Cluster API to delete Machine <oldMachine>. Waiting for SimMachine to
      be deleted.
    nodeName: <oldNode>
    phase: Retiring
    replacement: <spareMachine>
    requestTime: "2026-12-26T21:12:02Z"
    startTime: "2026-12-26T21:12:03Z"
    trigger: MachineAnnotation
    waitingOn: Draining
machineSet:
  spec:
    replicas: 1
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/delete-machine: refresh.cluster.x-k8s.io/retiring
      cluster.x-k8s.io/refresh: flagged by a test
      refresh.cluster.x-k8s.io/retiring: replaced-by=<spareMachine>
    deletionTimestamp: "2026-12-26T21:12:13Z"
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:12:04Z"
      message: >-
        Waits for Cluster API to delete Machine <oldMachine>. Waiting for SimMachine to
        be deleted.
      reason: Draining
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
