spec:
  clusterName: prod
  replicas: 1
  rollout:
    strategy:
      rollingUpdate:
        maxSurge: 1
        maxUnavailable: 0
      type: RollingUpdate
  selector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: prod
      cluster.x-k8s.io/deployment-name: failed
  template:
    metadata:
      labels:
        cluster.x-k8s.io/cluster-name: prod
        cluster.x-k8s.io/deployment-name: failed
    spec:
      bootstrap:
        dataSecretName: unused
      clusterName: prod
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: SimMachineTemplate
        name: failed
      version: v1.34.3
specDigest: d26c7c44f84ffa17
templateDigest: 0f251bec02463e5a
