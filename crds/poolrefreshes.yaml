---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    clusterctl.cluster.x-k8s.io: ""
  name: poolrefreshes.refresh.cluster.x-k8s.io
spec:
  group: refresh.cluster.x-k8s.io
  names:
    kind: PoolRefresh
    plural: poolrefreshes
    singular: poolrefresh
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.value
      name: Value
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          PoolRefresh records which Machines the refresh annotation on a pool meant, so
          that the same value starts nothing new. The controller writes it, names it after
          the pool, and removes it when the annotation goes. Deleting it makes the
          annotation count afresh.
        properties:
          spec:
            description: The annotation's value, and the Machines that it meant.
            properties:
              machines:
                description: The Machines that it meant when it was first seen.
                items:
                  type: string
                type: array
              nodes:
                additionalProperties:
                  type: string
                description: >-
                  The Machine behind each Node that it names. A replacement that reuses the
                  Node's name is not meant.
                type: object
              unmatched:
                description: The names in it that did not match exactly one Machine of the pool.
                items:
                  type: string
                type: array
              value:
                description: The value of the annotation.
                type: string
            required:
            - value
            type: object
        required:
        - spec
        title: PoolRefresh
        type: object
    served: true
    storage: true
