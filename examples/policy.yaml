# Keeps the Machines of production clusters under 30 days old, on Saturday nights, one zone at a time.
apiVersion: refresh.cluster.x-k8s.io/v1alpha1
kind: RefreshPolicy
metadata:
  name: production
spec:
  clusterSelector:
    matchLabels:
      environment: production
  budget:
    perPool: 10%
    perCluster: 5
  failureTolerance: Zone
  soleReplicas: Surge
  maxMachineAge: 30d
  windows:
    - schedule: "0 2 * * 6"
      duration: 4h
      timeZone: Europe/Berlin
