# Before the next step: patch machines.
machineDeployment: {}
machineSet:
  spec:
    replicas: 1
oldMachine:
  metadata:
    annotations:
      pre-drain.delete.hook.machine.cluster.x-k8s.io/machine-refresh-guard: guardDeletes
      refresh.cluster.x-k8s.io/attempt: "{\"format\":2,\"since\":\"2027-01-02T12:41:43.909424606Z\",\"strategy\":\"Detach\",\"target\":{\"attempt\":1,\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"<machineSet>\",\"uid\":\"<oldMachine.uid>\"},\"timeout\":\"PT20M\"}"
    deletionTimestamp: "2027-01-02T12:41:43Z"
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
