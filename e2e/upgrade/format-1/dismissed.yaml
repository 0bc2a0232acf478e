machineDeployment: {}
machineSet:
  spec:
    replicas: 1
oldMachine:
  metadata:
    annotations:
      cluster.x-k8s.io/refresh: flagged by a test
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T21:22:09Z"
      message: "The MachineRefresh for request 669169 is gone. To refresh after all: kubectl refresh machine <oldMachine>"
      reason: Dismissed
      status: "False"
      type: Refreshing
oldNode: {}
