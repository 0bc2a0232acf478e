# While the spare boots.
controlPlane:
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:26:45Z"
      message: "Machine <oldMachine>: The new Machine <spareMachine> cannot take over yet. To see more: kubectl refresh status <oldMachine>"
      reason: WaitingForReplacement
      status: "True"
      type: Refreshing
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
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2027-01-02T12:26:45Z"
      message: "The new Machine <spareMachine> has no Node. Attempt 1 of 3 may take 20m. To stop: kubectl refresh cancel <oldMachine>"
      observedGeneration: 1
      reason: WaitingForReplacement
      status: "False"
      type: ReplacementReady
    - lastTransitionTime: "2027-01-02T12:26:45Z"
      message: Machine <oldMachine> stays until its replacement is ready.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: MachineDeleted
    - lastTransitionTime: "2027-01-02T12:26:45Z"
      message: >-
        KubeadmControlPlane <pool> is done with Machine <oldMachine> once that is
        deleting.
      observedGeneration: 1
      reason: NotStarted
      status: "False"
      type: ReplicasRestored
    - lastTransitionTime: "2027-01-02T12:26:45Z"
      message: "The new Machine <spareMachine> has no Node. Attempt 1 of 3 may take 20m. To stop: kubectl refresh cancel <oldMachine>"
      observedGeneration: 1
      reason: WaitingForReplacement
      status: Unknown
      type: Succeeded
    message: "The new Machine <spareMachine> has no Node. Attempt 1 of 3 may take 20m. To stop: kubectl refresh cancel <oldMachine>"
    nodeName: <oldMachine>
    phase: Surging
    pool: KubeadmControlPlane/<pool>
    replacement: <spareMachine>
    requestTime: "2027-01-02T12:26:44Z"
    startTime: "2027-01-02T12:26:44Z"
    strategy: Surge
    trigger: MachineAnnotation
    waitingOn: WaitingForReplacement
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
      refresh.cluster.x-k8s.io/attempt: "{\"baseline\":{\"at\":\"2027-01-02T12:26:44.942121001Z\",\"check\":\"<baselineDigest>\",\"existing\":[\"<oldMachine>\"],\"replicas\":1},\"format\":2,\"outdating\":{\"seen\":true,\"touchedAt\":\"2027-01-02T12:26:45.187413317Z\"},\"since\":\"2027-01-02T12:26:44.781742891Z\",\"strategy\":\"Surge\",\"target\":{\"attempt\":1,\"machine\":\"<oldMachine>\",\"record\":\"<oldMachine>\",\"set\":\"\",\"uid\":\"<oldMachine.uid>\"},\"timeout\":\"PT20M\"}"
      refresh.cluster.x-k8s.io/held: "true"
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T12:26:45Z"
      message: "The new Machine <spareMachine> cannot take over yet. To see more: kubectl refresh status <oldMachine>"
      reason: WaitingForReplacement
      status: "True"
      type: Refreshing
oldNode: {}
spareMachine: {}
