# Replaces the sick Machines of one pool, new before old.
# Set the Cluster's and the MachineDeployment's names, and apply it in their namespace.
apiVersion: refresh.cluster.x-k8s.io/v1alpha1
kind: RefreshRemediationTemplate
metadata:
  name: refresh
spec:
  template:
    spec: {}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: md-0
spec:
  clusterName: prod
  selector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: md-0
  checks:
    unhealthyNodeConditions:
      - {type: Ready, status: "False", timeoutSeconds: 300}
      - {type: Ready, status: Unknown, timeoutSeconds: 300}
  remediation:
    templateRef:
      apiVersion: refresh.cluster.x-k8s.io/v1alpha1
      kind: RefreshRemediationTemplate
      name: refresh
