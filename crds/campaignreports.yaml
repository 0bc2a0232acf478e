---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    clusterctl.cluster.x-k8s.io: ""
  name: campaignreports.refresh.cluster.x-k8s.io
spec:
  group: refresh.cluster.x-k8s.io
  names:
    kind: CampaignReport
    plural: campaignreports
    singular: campaignreport
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          CampaignReport says what became of up to 100 targets of a RefreshCampaign. It
          is cluster-scoped. The controller writes it, `kubectl refresh campaign status`
          shows it, and it is deleted with its campaign.
        properties:
          spec:
            description: One page of the report.
            properties:
              targets:
                additionalProperties:
                  description: "It is written twice, by merge patches: when the target's stage starts, and when the target ends."
                  properties:
                    refresh:
                      description: >-
                        What the target's MachineRefresh said at its end. A field that is empty is
                        null, so that it clears an earlier try's.
                      nullable: true
                      properties:
                        endTime:
                          nullable: true
                          type: string
                        node:
                          nullable: true
                          type: string
                        reason:
                          nullable: true
                          type: string
                        replacement:
                          nullable: true
                          type: string
                        replacementNode:
                          nullable: true
                          type: string
                        startTime:
                          nullable: true
                          type: string
                        warnings:
                          default: []
                          items:
                            type: string
                          type: array
                      type: object
                    stage:
                      description: What the campaign itself knows.
                      nullable: true
                      properties:
                        approvedBy:
                          description: Empty unless the stage has needed an approval.
                          nullable: true
                          type: string
                        number:
                          format: int32
                          type: integer
                      required:
                      - number
                      type: object
                  type: object
                description: By their places in the CampaignTargets, from 0.
                type: object
                x-kubernetes-map-type: atomic
            required:
            - targets
            type: object
        required:
        - spec
        title: CampaignReport
        type: object
    served: true
    storage: true
