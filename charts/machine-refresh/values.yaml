# deploy/ is this chart rendered with these defaults. After a change, run hack/generate.

image:
  # A released chart names the released image. From a checkout, build the Containerfile and name yours.
  repository: machine-refresh
  # Empty means the chart's appVersion.
  tag: ""
  pullSecrets: []

# One acts, and the others stand by.
replicas: 2

# Look after this namespace only, with permissions in no other. Empty means all.
watchNamespace: ""
# Look after only the objects whose label cluster.x-k8s.io/watch-filter has this value.
watchFilter: ""
# False grants no permission on Secrets, and leaves out every check inside the workload clusters.
workloadAccess: true
# True also replaces Machines of KubeadmControlPlanes, and adds a role and an admission policy: see docs/control-planes.md.
controlPlanes: false
# The Prometheus that answers the queries of campaigns, such as http://prometheus.monitoring:9090: see docs/pacing.md.
prometheusUrl: ""
# More flags of `machine-refresh run`, such as --observe-only or --logging-format=json.
extraArgs: []
extraEnv: []

# Enough for 10,000 Machines: see docs/performance.md. No limit, because the cache grows with the fleet.
resources:
  requests:
    cpu: 10m
    memory: 64Mi

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
affinity: {}
# As Cluster API's own manager does.
tolerations:
  - key: node-role.kubernetes.io/control-plane
    effect: NoSchedule

crds:
  # They are upgraded with the chart, and stay when it is uninstalled. Set false in every instance but the first.
  install: true

monitoring:
  # These two need the Prometheus Operator's CRDs.
  podMonitor: false
  alerts: false
  # Labels for both, if your Prometheus selects by label.
  labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
