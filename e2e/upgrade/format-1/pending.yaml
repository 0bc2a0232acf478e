machineDeployment:
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:22:08Z"
      message: "Machine <oldMachine>: RefreshPolicy default is paused. Unset its spec.paused to go on."
      reason: PolicyPaused
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"pending\"},\"failures\":0,\"format\":1,\"requested\":\"2026-12-26T21:22:08.68159627Z\",\"trigger\":\"MachineAnnotation\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: pending
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: Cluster
      name: prod
      uid: <cluster.uid>
  spec:
    machineName: <oldMachine>
    reason: flagged by a test
  status:
    attempts: 0
    clusterName: prod
    conditions:
    - lastTransitionTime: "2026-12-26T21:22:08Z"
      message: RefreshPolicy default is paused. Unset its spec.paused to go on.
      observedGeneration: 1
      reason: PolicyPaused
      status: "False"
      type: Admitted
    - lastTransitionTime: "2026-12-26T21:22:08Z"
      message: MachineDeployment pending gets a new Machine once this is admitted.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: ReplacementReady
    - lastTransitionTime: "2026-12-26T21:22:08Z"
      message: Machine <oldMachine> stays until its replacement is ready.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2026-12-26T21:22:08Z"
      message: MachineDeployment pending is scaled only once this is admitted.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: ReplicasRestored
    - lastTransitionTime: "2026-12-26T21:22:08Z"
      message: RefreshPolicy default is paused. Unset its spec.paused to go on.
      observedGeneration: 1
      reason: PolicyPaused
      status: Unknown
      type: Succeeded
    machineDeployment: pending
    message: RefreshPolicy default is paused. Unset its spec.paused to go on.
    nodeName: <oldNode>
    phase: Pending
    requestTime: "2026-12-26T21:22:08Z"
    trigger: MachineAnnotation
    waitingOn: PolicyPaused
machineSet:
  spec:
    replicas: 1
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/refresh: flagged by a test
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:22:08Z"
      message: RefreshPolicy default is paused. Unset its spec.paused to go on.
      reason: PolicyPaused
      status: "True"
      type: Refreshing
oldNode: {}
