machineDeployment:
  metadata:
    annotations:
      cluster.x-k8s.io/paused: refresh.cluster.x-k8s.io/claim
      cluster.x-k8s.io/refresh: all
      refresh.cluster.x-k8s.io/claim: "{\"existing\":[\"<oldMachine>\"],\"format\":1,\"poolUid\":\"<machineDeployment.uid>\",\"replicas\":1,\"set\":\"<machineSet>\",\"sets\":{\"<machineSet>\":1},\"since\":\"2026-12-26T21:12:11.029272131Z\",\"spec\":\"<specDigest>\",\"targets\":[{\"attempt\":1,\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"<machineSet>\",\"uid\":\"<oldMachine.uid>\"}],\"timeout\":\"PT20M\"}"
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:12:09Z"
      message: "Machine <oldMachine>: The new Machine <spareMachine> has no Node. Attempt 1 of 3 may take 20m. To stop: kubectl refresh cancel <oldMachine>"
      reason: WaitingForReplacement
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"WholePool\":\"e6f09b190519daa4\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"whole-pool-surging\"},\"failures\":0,\"format\":1,\"requested\":\"2026-12-26T21:12:10.29684375Z\",\"trigger\":\"WholePool\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: whole-pool-surging
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: Cluster
      name: prod
      uid: <cluster.uid>
  spec:
    machineName: <oldMachine>
    reason: MachineDeployment whole-pool-surging is annotated as a whole.
  status:
    attempts: 1
    clusterName: prod
    conditions:
    - lastTransitionTime: "2026-12-26T21:12:11Z"
      message: >-
        The drain waits for the checks of disruption budgets, local and zonal volumes,
        zones and the new Node's start-up.
      observedGeneration: 1
      reason: WorkloadsChecked
      status: "True"
      type: WorkloadsSafe
    - lastTransitionTime: "2026-12-26T21:12:11Z"
      message: Paused MachineDeployment whole-pool-surging to refresh Machine <oldMachine>.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T21:12:11Z"
      message: "The new Machine <spareMachine> has no Node. Attempt 1 of 3 may take 20m. To stop: kubectl refresh cancel <oldMachine>"
      observedGeneration: 1
      reason: WaitingForReplacement
      status: "False"
      type: ReplacementReady
    - lastTransitionTime: "2026-12-26T21:12:11Z"
      message: Machine <oldMachine> stays until its replacement is ready.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2026-12-26T21:12:11Z"
      message: >-
        MachineDeployment whole-pool-surging is scaled back once Machine <oldMachine>
        is deleting.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: ReplicasRestored
    - lastTransitionTime: "2026-12-26T21:12:11Z"
      message: "The new Machine <spareMachine> has no Node. Attempt 1 of 3 may take 20m. To stop: kubectl refresh cancel <oldMachine>"
      observedGeneration: 1
      reason: WaitingForReplacement
      status: Unknown
      type: Succeeded
    machineDeployment: whole-pool-surging
    message: "The new Machine <spareMachine> has no Node. Attempt 1 of 3 may take 20m. To stop: kubectl refresh cancel <oldMachine>"
    nodeName: <oldNode>
    phase: Surging
    replacement: <spareMachine>
    requestTime: "2026-12-26T21:12:10Z"
    startTime: "2026-12-26T21:12:11Z"
    trigger: WholePool
    waitingOn: WaitingForReplacement
machineSet:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/surge: "2026-12-26T21:12:13.11000387Z"
  spec:
    replicas: 2
oldMachine:
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:12:11Z"
      message: "The new Machine <spareMachine> has no Node. Attempt 1 of 3 may take 20m. To stop: kubectl refresh cancel <oldMachine>"
      reason: WaitingForReplacement
      status: "True"
      type: Refreshing
oldNode: {}
poolRefresh:
  metadata:
    labels:
      cluster.x-k8s.io/cluster-name: prod
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: MachineDeployment
      name: whole-pool-surging
      uid: <machineDeployment.uid>
  spec:
    machines:
    - <oldMachine>
    value: all
spareMachine:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/node-marked: "true"
