# Before the next step: patch machinesets.
machineDeployment:
  metadata:
    annotations:
      cluster.x-k8s.io/paused: refresh.cluster.x-k8s.io/claim
      refresh.cluster.x-k8s.io/claim: "{\"existing\":[\"<oldMachine>\"],\"format\":1,\"poolUid\":\"<machineDeployment.uid>\",\"replicas\":1,\"set\":\"<machineSet>\",\"setVersion\":2443,\"sets\":{\"<machineSet>\":1},\"since\":\"2027-01-02T12:26:11.487009864Z\",\"spec\":\"<specDigest>\",\"targets\":[{\"attempt\":1,\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"<machineSet>\",\"uid\":\"<oldMachine.uid>\"}],\"timeout\":\"PT20M\"}"
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:26:11Z"
      message: "Machine <oldMachine>: The new Machine <spareMachine> cannot take over yet. To see more: kubectl refresh status <oldMachine>"
      reason: WaitingForReplacement
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"Direct\":\"\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"<pool>\"},\"failures\":0,\"format\":1,\"kept\":true,\"replacement\":\"<spareMachine>\",\"requested\":\"2027-01-02T12:26:11Z\",\"settings\":{},\"trigger\":\"Direct\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: <pool>
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: Cluster
      name: prod
      uid: <cluster.uid>
  spec:
    keep: true
    machineName: <oldMachine>
  status:
    attempts: 1
    clusterName: prod
    conditions:
    - lastTransitionTime: "2027-01-02T12:26:11Z"
      message: >-
        The drain waits for the checks of disruption budgets, protected pods, local and
        zonal volumes, zones and the new Node's start-up.
      observedGeneration: 1
      reason: WorkloadsChecked
      status: "True"
      type: WorkloadsSafe
    - lastTransitionTime: "2027-01-02T12:26:11Z"
      message: Paused MachineDeployment <pool> to refresh Machine <oldMachine>.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2027-01-02T12:26:15Z"
      message: Machine <spareMachine> takes over from <oldMachine>.
      observedGeneration: 1
      reason: ReplacementReady
      status: "True"
      type: ReplacementReady
    - lastTransitionTime: "2027-01-02T12:26:11Z"
      message: Waits for Cluster API to begin deleting Machine <oldMachine>.
      observedGeneration: 1
      reason: DeletingMachine
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2027-01-02T12:26:11Z"
      message: Waits for Cluster API to begin deleting Machine <oldMachine>.
      observedGeneration: 1
      reason: DeletingMachine
      status: "False"
      type: ReplicasRestored
    - lastTransitionTime: "2027-01-02T12:26:11Z"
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
    requestTime: "2027-01-02T12:26:11Z"
    startTime: "2027-01-02T12:26:11Z"
    strategy: Surge
    trigger: Direct
    waitingOn: DeletingMachine
machineSet:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/surge: "2027-01-02T12:26:11.744987847Z"
  spec:
    replicas: 2
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/delete-machine: refresh.cluster.x-k8s.io/retiring
      pre-terminate.delete.hook.machine.cluster.x-k8s.io/machine-refresh-keep: refresh.cluster.x-k8s.io/kept
      refresh.cluster.x-k8s.io/retiring: replaced-by=<spareMachine>
    deletionTimestamp: "2027-01-02T12:26:15Z"
    finalizers:
    - refresh.cluster.x-k8s.io/hold
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: <pool>
      cluster.x-k8s.io/set-name: <machineSet>
      machine-template-hash: <templateHash>
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      blockOwnerDeletion: true
      controller: true
      kind: MachineSet
      name: <machineSet>
      uid: <machineSet.uid>
  spec:
    minReadySeconds: null
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:26:11Z"
      message: "The new Machine <spareMachine> cannot take over yet. To see more: kubectl refresh status <oldMachine>"
      reason: WaitingForReplacement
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
