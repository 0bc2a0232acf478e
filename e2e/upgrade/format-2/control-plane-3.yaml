# Before the next step: patch machines.
controlPlane: {}
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"KubeadmControlPlane/<pool>\"},\"failures\":0,\"format\":1,\"requested\":\"2027-01-02T12:26:44.563765254Z\",\"settings\":{},\"trigger\":\"MachineAnnotation\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/control-plane-name: <pool>
    ownerReferences:
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: Cluster
      name: prod
      uid: <cluster.uid>
  spec:
    machineName: <oldMachine>
    reason: flagged by a test
oldInfrastructure:
  metadata:
    annotations:
      cluster.x-k8s.io/cloned-from-name: refresh.cluster.x-k8s.io/<pool>
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/delete-machine: refresh.cluster.x-k8s.io/retiring
      cluster.x-k8s.io/refresh: flagged by a test
      cluster.x-k8s.io/skip-remediation: refresh.cluster.x-k8s.io/Held
      pre-drain.delete.hook.machine.cluster.x-k8s.io/machine-refresh: refresh.cluster.x-k8s.io/held
      refresh.cluster.x-k8s.io/attempt: "{\"baseline\":{\"at\":\"2027-01-02T12:26:44.942121001Z\",\"check\":\"<baselineDigest>\",\"existing\":[\"<oldMachine>\"],\"replicas\":1},\"format\":2,\"outdating\":{\"seen\":false},\"since\":\"2027-01-02T12:26:44.781742891Z\",\"strategy\":\"Surge\",\"target\":{\"attempt\":1,\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"\",\"uid\":\"<oldMachine.uid>\"},\"timeout\":\"PT20M\"}"
      refresh.cluster.x-k8s.io/held: "true"
oldNode: {}
