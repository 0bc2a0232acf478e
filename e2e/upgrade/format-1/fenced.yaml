machineDeployment:
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:14:10Z"
      message: "Machine <oldMachine>: Waits for Cluster API to delete Machine <oldMachine>. Waiting for SimMachine to be deleted."
      reason: Draining
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"fenced\"},\"failures\":0,\"format\":1,\"replacement\":\"<spareMachine>\",\"requested\":\"2026-12-26T21:14:09.165209666Z\",\"trigger\":\"MachineAnnotation\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: fenced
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
    - lastTransitionTime: "2026-12-26T21:14:17Z"
      message: "Node <oldNode> has been unreachable for 1s, so it is not drained: its pods are forced out once its VM is gone."
      observedGeneration: 1
      reason: Fenced
      status: "False"
      type: WorkloadsSafe
    - lastTransitionTime: "2026-12-26T21:14:10Z"
      message: Paused MachineDeployment fenced to refresh Machine <oldMachine>.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T21:14:17Z"
      message: Machine <spareMachine> takes over from <oldMachine>.
      observedGeneration: 1
      reason: ReplacementReady
      status: "True"
      type: ReplacementReady
    - lastTransitionTime: "2026-12-26T21:14:10Z"
      message: >-
        Waits for Cluster API to delete Machine <oldMachine>. Waiting for SimMachine to
        be deleted.
      observedGeneration: 1
      reason: Draining
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2026-12-26T21:14:19Z"
      message: MachineDeployment fenced is back with its owner.
      observedGeneration: 1
      reason: ReplicasRestored
      status: "True"
      type: ReplicasRestored
    - lastTransitionTime: "2026-12-26T21:14:10Z"
      message: >-
        Waits for Cluster API to delete Machine <oldMachine>. Waiting for SimMachine to
        be deleted.
      observedGeneration: 1
      reason: Draining
      status: Unknown
      type: Succeeded
    machineDeployment: fenced
    message: >-
      Waits for Cluster API to delete Machine <oldMachine>. Waiting for SimMachine to
      be deleted.
    nodeName: <oldNode>
    phase: Retiring
    replacement: <spareMachine>
    requestTime: "2026-12-26T21:14:09Z"
    startTime: "2026-12-26T21:14:10Z"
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
      machine.cluster.x-k8s.io/exclude-node-draining: refresh.cluster.x-k8s.io/fence
      machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach: refresh.cluster.x-k8s.io/fence
      refresh.cluster.x-k8s.io/retiring: replaced-by=<spareMachine>
    deletionTimestamp: "2026-12-26T21:14:14Z"
    finalizers:
    - refresh.cluster.x-k8s.io/fence
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:14:10Z"
      message: >-
        Waits for Cluster API to delete Machine <oldMachine>. Waiting for SimMachine to
        be deleted.
      reason: Draining
      status: "True"
      type: Refreshing
oldNode:
  metadata:
    finalizers:
    - refresh.cluster.x-k8s.io/fence
spareMachine:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/node-marked: "true"
