apiVersion: apps/v1
kind: Deployment
metadata:
  name: machine-refresh
  namespace: machine-refresh-system
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: machine-refresh}
  template:
    metadata:
      labels: {app.kubernetes.io/name: machine-refresh}
    spec:
      serviceAccountName: machine-refresh
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: machine-refresh:0.1.0
          args: [run, "--health-addr=:9440", "--metrics-addr=:8080"]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          livenessProbe:
            httpGet: {path: /healthz, port: 9440}
          readinessProbe:
            httpGet: {path: /readyz, port: 9440}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
