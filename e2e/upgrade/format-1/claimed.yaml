machineDeployment:
  metadata:
    annotations:
      cluster.x-k8s.io/paused: refresh.cluster.x-k8s.io/claim
      refresh.cluster.x-k8s.io/claim: "{\"existing\":[\"<oldMachine>\"],\"format\":1,\"poolUid\":\"<machineDeployment.uid>\",\"replicas\":1,\"set\":\"<machineSet>\",\"sets\":{\"<machineSet>\":1},\"since\":\"2026-12-26T21:11:32.805565872Z\",\"spec\":\"<specDigest>\",\"targets\":[{\"attempt\":1,\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"<machineSet>\",\"uid\":\"<oldMachine.uid>\"}],\"timeout\":\"PT20M\"}"
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:11:33Z"
      message: "Machine <oldMachine>: Waits for Cluster API to acknowledge the pause on MachineDeployment claimed. If this lasts, check its manager."
      reason: PausingPool
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"claimed\"},\"failures\":0,\"format\":1,\"requested\":\"2026-12-26T21:11:32.042356912Z\",\"trigger\":\"MachineAnnotation\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: claimed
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
      message: Paused MachineDeployment claimed to refresh Machine <oldMachine>.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T21:11:33Z"
      message: >-
        Waits for Cluster API to acknowledge the pause on MachineDeployment claimed. If
        this lasts, check its manager.
      observedGeneration: 1
      reason: PausingPool
      status: "False"
      type: ReplacementReady
    - lastTransitionTime: "2026-12-26T21:11:33Z"
      message: Machine <oldMachine> stays until its replacement is ready.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2026-12-26T21:11:33Z"
      message: MachineDeployment claimed is scaled back once Machine <oldMachine> is deleting.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: ReplicasRestored
    - lastTransitionTime: "2026-12-26T21:11:33Z"
      message: >-
        Waits for Cluster API to acknowledge the pause on MachineDeployment claimed. If
        this lasts, check its manager.
      observedGeneration: 1
      reason: PausingPool
      status: Unknown
      type: Succeeded
    machineDeployment: claimed
    message: >-
      Waits for Cluster API to acknowledge the pause on MachineDeployment claimed. If
      this lasts, check its manager.
    nodeName: <oldNode>
    phase: Surging
    requestTime: "2026-12-26T21:11:32Z"
    startTime: "2026-12-26T21:11:32Z"
    trigger: MachineAnnotation
    waitingOn: PausingPool
machineSet:
  spec:
    replicas: 1
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/refresh: flagged by a test
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:11:33Z"
      message: >-
        Waits for Cluster API to acknowledge the pause on MachineDeployment claimed. If
        this lasts, check its manager.
      reason: PausingPool
      status: "True"
      type: Refreshing
oldNode: {}
