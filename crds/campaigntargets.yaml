---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    clusterctl.cluster.x-k8s.io: ""
  name: campaigntargets.refresh.cluster.x-k8s.io
spec:
  group: refresh.cluster.x-k8s.io
  names:
    kind: CampaignTargets
    plural: campaigntargets
    singular: campaigntargets
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          CampaignTargets lists the Machines that a RefreshCampaign has chosen. It is
          cluster-scoped. The controller writes it once, and it is deleted with its campaign.
        properties:
          spec:
            description: The Machines, and the controller that has chosen them.
            properties:
              instance:
                description: >-
                  The --namespace and the --watch-filter of the controller that runs the
                  campaign, with a slash between them.
                type: string
              leftOut:
                description: How many Machines matched, and would have been refused.
                format: int32
                type: integer
              leftOutMessage:
                description: Some of those, and why.
                type: string
              machines:
                description: >-
                  In the order in which they go, each as its namespace, its name and the start of
                  its UID, with slashes between them.
                items:
                  type: string
                maxItems: 20000
                type: array
            required:
            - instance
            - leftOut
            - leftOutMessage
            - machines
            type: object
        required:
        - spec
        title: CampaignTargets
        type: object
    served: true
    storage: true
