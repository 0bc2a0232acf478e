# Before the next step: patch machines.
controlPlane:
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:26:45Z"
      message: "Machine <oldMachine>: The refresh was cancelled. Machine <oldMachine> stays. Waits for KubeadmControlPlane <pool> to take Machine <oldMachine> for up to date."
      reason: Cancelled
      status: "True"
      type: Refreshing
machineRefresh:
  metadata:
    annotations:
      refresh.cluster.x-k8s.io/ledger: "{\"asks\":{\"MachineAnnotation\":\"d4911f021a862c67\"},\"binding\":{\"cluster\":\"prod\",\"clusterUid\":\"<cluster.uid>\",\"machineUid\":\"<oldMachine.uid>\",\"pool\":\"KubeadmControlPlane/<pool>\"},\"failures\":0,\"format\":1,\"requested\":\"2027-01-02T12:26:45.13195735Z\",\"settings\":{},\"trigger\":\"MachineAnnotation\"}"
    labels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/control-plane-name: <pool>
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
    - lastTransitionTime: "2027-01-02T12:26:45Z"
      message: >-
        The drain waits for the checks of disruption budgets, protected pods, local and
        zonal volumes, zones and the new Node's start-up. The workload cluster does not
        serve persistentvolumes, so it has none to check.
      observedGeneration: 1
      reason: WorkloadsChecked
      status: "True"
      type: WorkloadsSafe
    - lastTransitionTime: "2027-01-02T12:26:45Z"
      message: Paused KubeadmControlPlane <pool> to refresh Machine <oldMachine>.
      observedGeneration: 2
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2027-01-02T12:26:45Z"
      message: >-
        The refresh was cancelled. Machine <oldMachine> stays. Waits for
        KubeadmControlPlane <pool> to take Machine <oldMachine> for up to date.
      observedGeneration: 2
      reason: Cancelled
      status: "False"
      type: ReplacementReady
    - lastTransitionTime: "2027-01-02T12:26:45Z"
      message: >-
        The refresh was cancelled. Machine <oldMachine> stays. Waits for
        KubeadmControlPlane <pool> to take Machine <oldMachine> for up to date.
      observedGeneration: 2
      reason: Cancelled
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2027-01-02T12:26:45Z"
      message: >-
        The refresh was cancelled. Machine <oldMachine> stays. Waits for
        KubeadmControlPlane <pool> to take Machine <oldMachine> for up to date.
      observedGeneration: 2
      reason: Cancelled
      status: "False"
      type: ReplicasRestored
    - lastTransitionTime: "2027-01-02T12:26:45Z"
      message: >-
        The refresh was cancelled. Machine <oldMachine> stays. Waits for
        KubeadmControlPlane <pool> to take Machine <oldMachine> for up to date.
      observedGeneration: 2
      reason: Cancelled
      status: Unknown
      type: Succeeded
    message: >-
      The refresh was cancelled. Machine <oldMachine> stays. Waits for
      KubeadmControlPlane <pool> to take Machine <oldMachine> for up to date.
    nodeName: <oldMachine>
    phase: RollingBack
    pool: KubeadmControlPlane/<pool>
    requestTime: "2027-01-02T12:26:45Z"
    startTime: "2027-01-02T12:26:45Z"
    strategy: Surge
    trigger: MachineAnnotation
    waitingOn: Cancelled
oldInfrastructure:
  metadata:
    annotations:
      cluster.x-k8s.io/cloned-from-name: <pool>
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/refresh: flagged by a test
      cluster.x-k8s.io/skip-remediation: refresh.cluster.x-k8s.io/Held
      pre-drain.delete.hook.machine.cluster.x-k8s.io/machine-refresh: refresh.cluster.x-k8s.io/held
      refresh.cluster.x-k8s.io/attempt: "{\"baseline\":{\"at\":\"2027-01-02T12:26:45.5334546Z\",\"check\":\"<baselineDigest>\",\"existing\":[\"<oldMachine>\"],\"replicas\":1},\"format\":2,\"outdating\":{\"seen\":true,\"touchedAt\":\"2027-01-02T12:26:51.943622202Z\",\"undoneAt\":\"2027-01-02T12:26:47.775874955Z\"},\"since\":\"2027-01-02T12:26:45.293101346Z\",\"strategy\":\"Surge\",\"target\":{\"attempt\":1,\"dropped\":{\"failed\":false,\"message\":\"The refresh was cancelled. Machine <oldMachine> stays.\",\"reason\":\"Cancelled\",\"spare\":\"<spareMachine>\"},\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"\",\"uid\":\"<oldMachine.uid>\"},\"timeout\":\"PT20M\"}"
      refresh.cluster.x-k8s.io/held: "true"
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:26:45Z"
      message: >-
        The refresh was cancelled. Machine <oldMachine> stays. Waits for
        KubeadmControlPlane <pool> to take Machine <oldMachine> for up to date.
      reason: Cancelled
      status: "True"
      type: Refreshing
oldNode: {}
spareMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/delete-machine: refresh.cluster.x-k8s.io/retiring
      refresh.cluster.x-k8s.io/retiring: spare-for=<oldMachine>
