# RefreshPolicies as an API server stored them under the CRD of 0.2.0 (commit 0166786), which filled in defaults. Each
# was applied with the spec in its annotation.
- apiVersion: refresh.cluster.x-k8s.io/v1alpha1
  kind: RefreshPolicy
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"refresh.cluster.x-k8s.io/v1alpha1","kind":"RefreshPolicy","metadata":{"annotations":{},"name":"empty","namespace":"default"},"spec":{}}
    name: empty
    namespace: default
  spec:
    blockedDrains: Auto
    brakes:
      cooldown: 10m
      maxUnhealthy: 50%
    budget:
      perCluster: 3
      perPool: 1
    deadNode:
      action: Fence
      after: 5m
    failureTolerance: Node
    guardDeletes: false
    localVolumes: Block
    paused: false
    priority: 0
    protectedPodsTimeout: 24h
    soleReplicas: Evict
    soleReplicasTimeout: 5m
    strategy: Auto
- apiVersion: refresh.cluster.x-k8s.io/v1alpha1
  kind: RefreshPolicy
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"refresh.cluster.x-k8s.io/v1alpha1","kind":"RefreshPolicy","metadata":{"annotations":{},"name":"exception","namespace":"default"},"spec":{"budget":{"perPool":2},"deadNode":{"action":"Wait"},"provisionTimeout":"45m"}}
    name: exception
    namespace: default
  spec:
    blockedDrains: Auto
    brakes:
      cooldown: 10m
      maxUnhealthy: 50%
    budget:
      perCluster: 3
      perPool: 2
    deadNode:
      action: Wait
      after: 5m
    failureTolerance: Node
    guardDeletes: false
    localVolumes: Block
    paused: false
    priority: 0
    protectedPodsTimeout: 24h
    provisionTimeout: 45m
    soleReplicas: Evict
    soleReplicasTimeout: 5m
    strategy: Auto
- apiVersion: refresh.cluster.x-k8s.io/v1alpha1
  kind: RefreshPolicy
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"refresh.cluster.x-k8s.io/v1alpha1","kind":"RefreshPolicy","metadata":{"annotations":{},"name":"production","namespace":"default"},"spec":{"budget":{"perCluster":5,"perPool":"10%"},"clusterSelector":{"matchLabels":{"environment":"production"}},"failureTolerance":"Zone","maxMachineAge":"30d","soleReplicas":"Surge","windows":[{"duration":"4h","schedule":"0 2 * * 6","timeZone":"Europe/Berlin"}]}}
    name: production
    namespace: default
  spec:
    blockedDrains: Auto
    brakes:
      cooldown: 10m
      maxUnhealthy: 50%
    budget:
      perCluster: 5
      perPool: 10%
    clusterSelector:
      matchLabels:
        environment: production
    deadNode:
      action: Fence
      after: 5m
    failureTolerance: Zone
    guardDeletes: false
    localVolumes: Block
    maxMachineAge: 30d
    paused: false
    priority: 0
    protectedPodsTimeout: 24h
    soleReplicas: Surge
    soleReplicasTimeout: 5m
    strategy: Auto
    windows:
    - duration: 4h
      schedule: 0 2 * * 6
      timeZone: Europe/Berlin
