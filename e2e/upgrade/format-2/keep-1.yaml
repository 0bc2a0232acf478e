# Before the next step: patch machinesets.
machineDeployment:
  metadata:
    annotations:
      cluster.x-k8s.io/paused: refresh.cluster.x-k8s.io/claim
      refresh.cluster.x-k8s.io/claim: "{\"existing\":[\"<oldMachine>\"],\"format\":1,\"poolUid\":\"<machineDeployment.uid>\",\"replicas\":1,\"set\":\"<machineSet>\",\"setVersion\":2443,\"sets\":{\"<machineSet>\":1},\"since\":\"2027-01-02T12:26:11.487009864Z\",\"spec\":\"<specDigest>\",\"targets\":[{\"attempt\":1,\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"<machineSet>\",\"uid\":\"<oldMachine.uid>\"}],\"timeout\":\"PT20M\"}"
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:26:11Z"
      message: "Machine <oldMachine>: Waits for Cluster API to acknowledge the pause on MachineDeployment <pool>. If this lasts, check its manager."
      reason: PausingPool
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"Direct\":\"\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"<pool>\"},\"failures\":0,\"format\":1,\"requested\":\"2027-01-02T12:26:11Z\",\"settings\":{},\"trigger\":\"Direct\"}"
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
machineSet:
  spec:
    replicas: 1
oldMachine:
  metadata:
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
      message: >-
        Waits for Cluster API to acknowledge the pause on MachineDeployment <pool>. If
        this lasts, check its manager.
      reason: PausingPool
      status: "True"
      type: Refreshing
oldNode: {}
