machineDeployment: {}
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"cancelled\"},\"ending\":{\"at\":\"2026-12-26T21:22:09Z\",\"message\":\"The refresh was cancelled. Machine <oldMachine> stays.\",\"outcome\":\"Cancelled\",\"reason\":\"Cancelled\"},\"failures\":0,\"format\":1,\"requested\":\"2026-12-26T21:22:09.09002903Z\",\"trigger\":\"MachineAnnotation\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: cancelled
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
    attempts: 0
    clusterName: prod
    conditions:
    - lastTransitionTime: "2026-12-26T21:22:09Z"
      message: The refresh was cancelled. Machine <oldMachine> stays.
      observedGeneration: 2
      reason: Cancelled
      status: "False"
      type: Admitted
    - lastTransitionTime: "2026-12-26T21:22:09Z"
      message: The refresh was cancelled. Machine <oldMachine> stays.
      observedGeneration: 2
      reason: Cancelled
      status: "False"
      type: ReplacementReady
    - lastTransitionTime: "2026-12-26T21:22:09Z"
      message: The refresh was cancelled. Machine <oldMachine> stays.
      observedGeneration: 2
      reason: Cancelled
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2026-12-26T21:22:10Z"
      message: Nothing was scaled.
      observedGeneration: 2
      reason: ReplicasRestored
      status: "True"
      type: ReplicasRestored
    - lastTransitionTime: "2026-12-26T21:22:10Z"
      message: The refresh was cancelled. Machine <oldMachine> stays.
      observedGeneration: 2
      reason: Cancelled
      status: "False"
      type: Succeeded
    endTime: "2026-12-26T21:22:10Z"
    machineDeployment: cancelled
    message: The refresh was cancelled. Machine <oldMachine> stays.
    nodeName: <oldNode>
    phase: Cancelled
    requestTime: "2026-12-26T21:22:09Z"
    trigger: MachineAnnotation
machineSet:
  spec:
    replicas: 1
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/refresh: flagged by a test
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:22:09Z"
      message: The refresh was cancelled. Machine <oldMachine> stays.
      reason: Cancelled
      status: "False"
      type: Refreshing
oldNode: {}
