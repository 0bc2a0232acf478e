---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
  name: refreshremediations.refresh.cluster.x-k8s.io
spec:
  group: refresh.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: RefreshRemediation
    plural: refreshremediations
    singular: refreshremediation
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          RefreshRemediation is a MachineHealthCheck's request to replace the Machine of
          the same name. The check creates it, and deletes it when the Machine recovers.
          Follow the MachineRefresh of that name.
        properties:
          spec:
            description: "Empty: the pool's RefreshPolicy has the settings."
            type: object
        required:
        - spec
        title: RefreshRemediation
        type: object
    served: true
    storage: true
