# What the installs share. Apply deploy/ or deploy/no-workload-access/, not this.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../crds
  - namespace.yaml
  - rbac.yaml
  - user-roles.yaml
  - deployment.yaml
