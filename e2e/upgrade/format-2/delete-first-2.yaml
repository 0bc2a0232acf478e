# Before the next step: delete machines.
machineDeployment: {}
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"<pool>\"},\"failures\":0,\"format\":1,\"requested\":\"2027-01-02T12:25:51.249819416Z\",\"settings\":{\"strategy\":\"DeleteFirst\"},\"trigger\":\"MachineAnnotation\"}"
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
machineSet:
  spec:
    replicas: 1
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/delete-machine: refresh.cluster.x-k8s.io/retiring
      cluster.x-k8s.io/refresh: flagged by a test
      refresh.cluster.x-k8s.io/attempt: "{\"format\":2,\"since\":\"2027-01-02T12:25:51.851613209Z\",\"strategy\":\"DeleteFirst\",\"target\":{\"attempt\":1,\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"<machineSet>\",\"uid\":\"<oldMachine.uid>\"},\"timeout\":\"PT20M\"}"
      refresh.cluster.x-k8s.io/retiring: no-spare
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
oldNode: {}
