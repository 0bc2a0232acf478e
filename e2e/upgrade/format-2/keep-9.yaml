# At the end.
machineDeployment: {}
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"Direct\":\"\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"<pool>\"},\"ending\":{\"at\":\"2027-01-02T12:26:17Z\",\"message\":\"Machine <oldMachine> is drained, and has left its pool. Machine <spareMachine> has replaced it. Its VM stays until: kubectl refresh discard <oldMachine>\",\"outcome\":\"Succeeded\",\"reason\":\"Kept\"},\"failures\":0,\"format\":1,\"kept\":true,\"replacement\":\"<spareMachine>\",\"requested\":\"2027-01-02T12:26:11Z\",\"settings\":{},\"trigger\":\"Direct\"}"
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
    - lastTransitionTime: "2027-01-02T12:26:17Z"
      message: Machine <oldMachine> is drained, and its VM is kept.
      observedGeneration: 1
      reason: MachineDeleted
      status: "True"
      type: MachineDeleted
    - lastTransitionTime: "2027-01-02T12:26:17Z"
      message: MachineDeployment <pool> is back with its owner.
      observedGeneration: 1
      reason: ReplicasRestored
      status: "True"
      type: ReplicasRestored
    - lastTransitionTime: "2027-01-02T12:26:17Z"
      message: "Machine <oldMachine> is drained, and has left its pool. Machine <spareMachine> has replaced it. Its VM stays until: kubectl refresh discard <oldMachine>"
      observedGeneration: 1
      reason: Kept
      status: "True"
      type: Succeeded
    endTime: "2027-01-02T12:26:17Z"
    machineDeployment: <pool>
    message: "Machine <oldMachine> is drained, and has left its pool. Machine <spareMachine> has replaced it. Its VM stays until: kubectl refresh discard <oldMachine>"
    nodeName: <oldNode>
    phase: Succeeded
    replacement: <spareMachine>
    replacementNodeName: <spareNode>
    requestTime: "2027-01-02T12:26:11Z"
    startTime: "2027-01-02T12:26:11Z"
    strategy: Surge
    trigger: Direct
machineSet:
  spec:
    replicas: 1
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/skip-remediation: refresh.cluster.x-k8s.io/Kept
      pre-terminate.delete.hook.machine.cluster.x-k8s.io/machine-refresh-keep: refresh.cluster.x-k8s.io/kept
      refresh.cluster.x-k8s.io/kept: "2027-01-02T12:26:17Z"
    deletionTimestamp: "2027-01-02T12:26:15Z"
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
    minReadySeconds: null
oldNode: {}
spareMachine: {}
spareNode: {}
