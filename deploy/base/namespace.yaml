apiVersion: v1
kind: Namespace
metadata:
  name: machine-refresh-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
