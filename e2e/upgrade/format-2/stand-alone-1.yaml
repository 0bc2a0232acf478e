# Before the next step: patch machinesets.
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"MachineSet/<pool>\"},\"failures\":0,\"format\":1,\"requested\":\"2027-01-02T12:25:47.501048245Z\",\"settings\":{},\"trigger\":\"MachineAnnotation\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/set-name: <pool>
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
      cluster.x-k8s.io/refresh: flagged by a test
      refresh.cluster.x-k8s.io/attempt: "{\"format\":2,\"since\":\"2027-01-02T12:25:47.684127302Z\",\"strategy\":\"Detach\",\"target\":{\"attempt\":1,\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"<pool>\",\"uid\":\"<oldMachine.uid>\"},\"timeout\":\"PT20M\"}"
    labels:
      bed.test/member-of: <pool>
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/set-name: <pool>
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      blockOwnerDeletion: true
      controller: true
      kind: MachineSet
      name: <pool>
      uid: <machineSet.uid>
  spec:
    minReadySeconds: null
oldNode: {}
