# Before the next step: patch machinedeployments.
machineDeployment:
  metadata:
    annotations:
      cluster.x-k8s.io/paused: refresh.cluster.x-k8s.io/claim
      refresh.cluster.x-k8s.io/claim: "{\"existing\":[\"<oldMachine>\"],\"format\":1,\"poolUid\":\"<machineDeployment.uid>\",\"replicas\":1,\"set\":\"<machineSet>\",\"setVersion\":1258,\"sets\":{\"<machineSet>\":1},\"since\":\"2027-01-02T12:25:51.747041744Z\",\"spec\":\"<specDigest>\",\"targets\":[{\"attempt\":1,\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"<machineSet>\",\"uid\":\"<oldMachine.uid>\"}],\"timeout\":\"PT20M\"}"
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: "Machine <oldMachine>: The new Machine <spareMachine> cannot take over yet. To see more: kubectl refresh status <oldMachine>"
      reason: WaitingForReplacement
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"<pool>\"},\"failures\":0,\"format\":1,\"replacement\":\"<spareMachine>\",\"requested\":\"2027-01-02T12:25:51.231471712Z\",\"settings\":{},\"trigger\":\"MachineAnnotation\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: <pool>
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
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: >-
        The drain waits for the checks of disruption budgets, protected pods, local and
        zonal volumes, zones and the new Node's start-up.
      observedGeneration: 1
      reason: WorkloadsChecked
      status: "True"
      type: WorkloadsSafe
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: Paused MachineDeployment <pool> to refresh Machine <oldMachine>.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2027-01-02T12:25:58Z"
      message: Machine <spareMachine> takes over from <oldMachine>.
      observedGeneration: 1
      reason: ReplacementReady
      status: "True"
      type: ReplacementReady
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: Waits for Cluster API to begin deleting Machine <oldMachine>.
      observedGeneration: 1
      reason: DeletingMachine
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: Waits for Cluster API to begin deleting Machine <oldMachine>.
      observedGeneration: 1
      reason: DeletingMachine
      status: "False"
      type: ReplicasRestored
    - lastTransitionTime: "2027-01-02T12:25:52Z"
      message: Waits for Cluster API to begin deleting Machine <oldMachine>.
      observedGeneration: 1
      reason: DeletingMachine
      status: Unknown
      type: Succeeded
    machineDeployment: <pool>
    message: Waits for Cluster API to begin deleting Machine <oldMachine>.
    nodeName: <oldNode>
    phase: Retiring
    replacement: <spareMachine>
    replacementNodeName: <spareNode>
    requestTime: "2027-01-02T12:25:51Z"
    startTime: "2027-01-02T12:25:51Z"
    strategy: Surge
    trigger: MachineAnnotation
    waitingOn: DeletingMachine
machineSet:
  spec:
    replicas: 1
spareMachine:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/node-marked: "true"
spareNode:
  metadata:
    annotations:
      cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
      refresh.cluster.x-k8s.io/shielded: "true"
