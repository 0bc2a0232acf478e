# Adds control planes to deploy/ or deploy/no-workload-access/: name it under `components` in your overlay.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - admission-policy.yaml
patches:
  - target:
      kind: Deployment
      name: machine-refresh
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --control-planes
