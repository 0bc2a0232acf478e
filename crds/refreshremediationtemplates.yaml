---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
  name: refreshremediationtemplates.refresh.cluster.x-k8s.io
spec:
  group: refresh.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: RefreshRemediationTemplate
    plural: refreshremediationtemplates
    singular: refreshremediationtemplate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          RefreshRemediationTemplate makes a MachineHealthCheck replace a sick Machine
          new before old. Name it in the check's spec.remediation.templateRef.
        properties:
          spec:
            description: What each request is made from.
            properties:
              template:
                default:
                  spec: {}
                description: The request that the MachineHealthCheck creates for each sick Machine.
                properties:
                  spec:
                    default: {}
                    description: "Empty: the pool's RefreshPolicy has the settings."
                    type: object
                type: object
            type: object
        required:
        - spec
        title: RefreshRemediationTemplate
        type: object
    served: true
    storage: true
