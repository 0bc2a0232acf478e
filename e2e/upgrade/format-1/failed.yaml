machineDeployment:
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:13:50Z"
      message: "Machine <oldMachine>: Gave up after attempt 1, and Machine <oldMachine> stays. The time of 5s ran out. The new Machine <machineSet>-ftsbc has no Node. Mend the cause, then: kubectl refresh retry <oldMachine>"
      reason: AttemptsExhausted
      status: "False"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"failed\"},\"ending\":{\"at\":\"2026-12-26T21:13:39Z\",\"holdsTemplate\":\"<templateDigest>\",\"message\":\"Gave up after attempt 1, and Machine <oldMachine> stays. The time of 5s ran out. The new Machine <machineSet>-ftsbc has no Node. Mend the cause, then: kubectl refresh retry <oldMachine>\",\"outcome\":\"Failed\",\"reason\":\"AttemptsExhausted\"},\"failures\":1,\"format\":1,\"lastFailure\":{\"message\":\"The time of 5s ran out. The new Machine <machineSet>-ftsbc has no Node.\",\"reason\":\"ProvisionTimeout\"},\"requested\":\"2026-12-26T21:13:15.360361209Z\",\"trigger\":\"MachineAnnotation\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: failed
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
    - lastTransitionTime: "2026-12-26T21:13:19Z"
      message: >-
        The drain waits for the checks of disruption budgets, local and zonal volumes,
        zones and the new Node's start-up.
      observedGeneration: 1
      reason: WorkloadsChecked
      status: "True"
      type: WorkloadsSafe
    - lastTransitionTime: "2026-12-26T21:13:19Z"
      message: Paused MachineDeployment failed to refresh Machine <oldMachine>.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T21:13:19Z"
      message: "Gave up after attempt 1, and Machine <oldMachine> stays. The time of 5s ran out. The new Machine <machineSet>-ftsbc has no Node. Mend the cause, then: kubectl refresh retry <oldMachine>"
      observedGeneration: 1
      reason: AttemptsExhausted
      status: "False"
      type: ReplacementReady
    - lastTransitionTime: "2026-12-26T21:13:19Z"
      message: "Gave up after attempt 1, and Machine <oldMachine> stays. The time of 5s ran out. The new Machine <machineSet>-ftsbc has no Node. Mend the cause, then: kubectl refresh retry <oldMachine>"
      observedGeneration: 1
      reason: AttemptsExhausted
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2026-12-26T21:13:50Z"
      message: MachineDeployment failed is back with its owner.
      observedGeneration: 1
      reason: ReplicasRestored
      status: "True"
      type: ReplicasRestored
    - lastTransitionTime: "2026-12-26T21:13:50Z"
      message: "Gave up after attempt 1, and Machine <oldMachine> stays. The time of 5s ran out. The new Machine <machineSet>-ftsbc has no Node. Mend the cause, then: kubectl refresh retry <oldMachine>"
      observedGeneration: 1
      reason: AttemptsExhausted
      status: "False"
      type: Succeeded
    endTime: "2026-12-26T21:13:50Z"
    machineDeployment: failed
    message: "Gave up after attempt 1, and Machine <oldMachine> stays. The time of 5s ran out. The new Machine <machineSet>-ftsbc has no Node. Mend the cause, then: kubectl refresh retry <oldMachine>"
    nodeName: <oldNode>
    phase: Failed
    requestTime: "2026-12-26T21:13:15Z"
    startTime: "2026-12-26T21:13:17Z"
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
    - lastTransitionTime: "2026-12-26T21:13:50Z"
      message: "Gave up after attempt 1, and Machine <oldMachine> stays. The time of 5s ran out. The new Machine <machineSet>-ftsbc has no Node. Mend the cause, then: kubectl refresh retry <oldMachine>"
      reason: AttemptsExhausted
      status: "False"
      type: Refreshing
oldNode: {}
