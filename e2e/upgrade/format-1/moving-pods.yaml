machineDeployment:
  metadata:
    annotations:
      cluster.x-k8s.io/paused: refresh.cluster.x-k8s.io/claim
      refresh.cluster.x-k8s.io/claim: "{\"existing\":[\"<oldMachine>\"],\"format\":1,\"poolUid\":\"<machineDeployment.uid>\",\"replicas\":1,\"set\":\"<machineSet>\",\"sets\":{\"<machineSet>\":1},\"since\":\"2026-12-26T21:13:38.968862896Z\",\"spec\":\"<specDigest>\",\"targets\":[{\"attempt\":1,\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"<machineSet>\",\"uid\":\"<oldMachine.uid>\"}],\"timeout\":\"PT20M\"}"
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:13:39Z"
      message: "Machine <oldMachine>: Waits up to 5m for new pods of Deployment <workloadNamespace>/web before Node <oldNode> is drained."
      reason: MovingPods
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"moving-pods\"},\"failures\":0,\"format\":1,\"requested\":\"2026-12-26T21:13:36.698379008Z\",\"trigger\":\"MachineAnnotation\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: moving-pods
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
    - lastTransitionTime: "2026-12-26T21:13:39Z"
      message: >-
        The drain waits for the checks of disruption budgets, local and zonal volumes,
        zones and the new Node's start-up.
      observedGeneration: 1
      reason: WorkloadsChecked
      status: "True"
      type: WorkloadsSafe
    - lastTransitionTime: "2026-12-26T21:13:39Z"
      message: Paused MachineDeployment moving-pods to refresh Machine <oldMachine>.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T21:13:39Z"
      message: >-
        Waits up to 5m for new pods of Deployment <workloadNamespace>/web before Node
        <oldNode> is drained.
      observedGeneration: 1
      reason: MovingPods
      status: "False"
      type: ReplacementReady
    - lastTransitionTime: "2026-12-26T21:13:39Z"
      message: Machine <oldMachine> stays until its replacement is ready.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2026-12-26T21:13:39Z"
      message: >-
        MachineDeployment moving-pods is scaled back once Machine <oldMachine> is
        deleting.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: ReplicasRestored
    - lastTransitionTime: "2026-12-26T21:13:39Z"
      message: >-
        Waits up to 5m for new pods of Deployment <workloadNamespace>/web before Node
        <oldNode> is drained.
      observedGeneration: 1
      reason: MovingPods
      status: Unknown
      type: Succeeded
    machineDeployment: moving-pods
    message: >-
      Waits up to 5m for new pods of Deployment <workloadNamespace>/web before Node
      <oldNode> is drained.
    nodeName: <oldNode>
    phase: Surging
    replacement: <spareMachine>
    requestTime: "2026-12-26T21:13:36Z"
    startTime: "2026-12-26T21:13:38Z"
    trigger: MachineAnnotation
    waitingOn: MovingPods
machineSet:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/surge: "2026-12-26T21:13:43.317265216Z"
  spec:
    replicas: 2
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/refresh: flagged by a test
      refresh.cluster.x-k8s.io/node-marked: "true"
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:13:39Z"
      message: >-
        Waits up to 5m for new pods of Deployment <workloadNamespace>/web before Node
        <oldNode> is drained.
      reason: MovingPods
      status: "True"
      type: Refreshing
oldNode:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/cordoned: "true"
      refresh.cluster.x-k8s.io/moving-since: "2026-12-26T21:13:58.23957938Z"
  spec:
    unschedulable: true
oldPod:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/detached-from: <replicaSet>
    labels:
      pod-template-hash: null
spareMachine:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/node-marked: "true"
spareNode:
  metadata:
    annotations:
      cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
      refresh.cluster.x-k8s.io/shielded: "true"
