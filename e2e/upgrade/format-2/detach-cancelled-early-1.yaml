# Before the next step: patch machines.
machineDeployment:
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:32:22Z"
      message: "Machine <oldMachine>: Waits for Cluster API to pause MachineSet <machineSet>. If this lasts, check its manager."
      reason: DetachingMachine
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"<pool>\"},\"failures\":0,\"format\":1,\"requested\":\"2027-01-02T12:32:21.443758498Z\",\"settings\":{\"strategy\":\"Detach\"},\"trigger\":\"MachineAnnotation\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: <pool>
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
    attempts: 1
    clusterName: prod
    conditions:
    - lastTransitionTime: "2027-01-02T12:32:22Z"
      message: >-
        The drain waits for the checks of disruption budgets, protected pods, local and
        zonal volumes, zones and the new Node's start-up.
      observedGeneration: 1
      reason: WorkloadsChecked
      status: "True"
      type: WorkloadsSafe
    - lastTransitionTime: "2027-01-02T12:32:22Z"
      message: >-
        Machine <oldMachine> is detached from its set in MachineDeployment <pool>,
        which makes another.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2027-01-02T12:32:22Z"
      message: >-
        Waits for Cluster API to pause MachineSet <machineSet>. If this lasts, check
        its manager.
      observedGeneration: 1
      reason: DetachingMachine
      status: "False"
      type: ReplacementReady
    - lastTransitionTime: "2027-01-02T12:32:22Z"
      message: Machine <oldMachine> stays until its replacement is ready.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2027-01-02T12:32:22Z"
      message: >-
        MachineDeployment <pool> is done with Machine <oldMachine> once that is
        deleting.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: ReplicasRestored
    - lastTransitionTime: "2027-01-02T12:32:22Z"
      message: >-
        Waits for Cluster API to pause MachineSet <machineSet>. If this lasts, check
        its manager.
      observedGeneration: 1
      reason: DetachingMachine
      status: Unknown
      type: Succeeded
    machineDeployment: <pool>
    message: >-
      Waits for Cluster API to pause MachineSet <machineSet>. If this lasts, check
      its manager.
    nodeName: <oldNode>
    phase: Surging
    requestTime: "2027-01-02T12:32:21Z"
    startTime: "2027-01-02T12:32:21Z"
    strategy: Detach
    trigger: MachineAnnotation
    waitingOn: DetachingMachine
machineSet:
  metadata:
    annotations:
      cluster.x-k8s.io/paused: refresh.cluster.x-k8s.io/attempt
  spec:
    replicas: 1
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/refresh: flagged by a test
      refresh.cluster.x-k8s.io/attempt: "{\"baseline\":{\"at\":\"2027-01-02T12:32:22.659184101Z\",\"check\":\"<baselineDigest>\",\"existing\":[\"<oldMachine>\"],\"replicas\":1},\"format\":2,\"since\":\"2027-01-02T12:32:21.792204269Z\",\"strategy\":\"Detach\",\"target\":{\"attempt\":1,\"clock\":{\"stoppedAt\":\"2027-01-02T12:32:22.659184101Z\",\"stoppedFor\":\"PT0S\"},\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"<machineSet>\",\"uid\":\"<oldMachine.uid>\"},\"timeout\":\"PT20M\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: <pool>
      cluster.x-k8s.io/set-name: <machineSet>
      machine-template-hash: null
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: MachineDeployment
      name: <pool>
      uid: <machineDeployment.uid>
  spec:
    minReadySeconds: 2
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:32:22Z"
      message: >-
        Waits for Cluster API to pause MachineSet <machineSet>. If this lasts, check
        its manager.
      reason: DetachingMachine
      status: "True"
      type: Refreshing
oldNode: {}
