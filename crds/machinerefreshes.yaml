---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    clusterctl.cluster.x-k8s.io: ""
  name: machinerefreshes.refresh.cluster.x-k8s.io
spec:
  group: refresh.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: MachineRefresh
    plural: machinerefreshes
    shortNames:
    - mr
    singular: machinerefresh
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.clusterName
      name: Cluster
      type: string
    - jsonPath: .spec.machineName
      name: Machine
      type: string
    - jsonPath: .status.replacement
      name: Replacement
      type: string
    - jsonPath: .status.trigger
      name: Trigger
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.waitingOn
      name: Waiting On
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.strategy
      name: Strategy
      priority: 1
      type: string
    - jsonPath: .spec.requestedBy
      name: Requested By
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          MachineRefresh replaces one Machine, new before old, and records how it went.
          It is removed 7 days after it ends. Deleting it cancels the refresh.
        properties:
          spec:
            description: What to refresh.
            properties:
              avoid:
                description: A new Machine whose Node has these labels is discarded. That uses up an attempt.
                nullable: true
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          maxLength: 317
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 256
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    maxProperties: 32
                    type: object
                type: object
              cancel:
                description: >-
                  Set to true to keep the Machine and remove its spare. It has no effect once the
                  Machine is being deleted.
                nullable: true
                type: boolean
              cordon:
                description: |-
                  Set to true to cordon the Node now, so that no new pod lands on it while it waits. If the Machine stays, our
                  cordon is undone. A new request that reopens the record clears it, as it does keep and avoid.
                nullable: true
                type: boolean
              keep:
                description: >-
                  Set to true to drain the Machine and free its place in the pool, but keep its
                  VM until `kubectl refresh discard`.
                nullable: true
                type: boolean
              machineName:
                description: The Machine to replace, in this namespace. It cannot be changed.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                x-kubernetes-validations:
                - message: "machineName cannot be changed: cancel this MachineRefresh and create another"
                  rule: self == oldSelf
              reason:
                description: Why, for the people who read this later.
                maxLength: 1024
                nullable: true
                type: string
              requestedBy:
                description: "Who has asked, for the people who read this later. It is their own word: the audit log has the proof."
                maxLength: 256
                nullable: true
                type: string
              strategy:
                description: >-
                  How to replace the Machine, in place of the policy's strategy. A new request
                  that reopens the record clears it.
                enum:
                - Auto
                - Surge
                - Detach
                - DeleteFirst
                - null
                nullable: true
                type: string
            required:
            - machineName
            type: object
          status:
            description: How far the refresh has come.
            nullable: true
            properties:
              attempts:
                description: >-
                  The attempts so far, with the one in flight. One that gave way to the pool's
                  owner is not counted.
                format: int32
                nullable: true
                type: integer
              clusterName:
                description: The Machine's Cluster.
                nullable: true
                type: string
              conditions:
                description: |-
                  The steps: Admitted, ReplacementReady, WorkloadsMoved, MachineDeleted, ReplicasRestored and Succeeded.
                  Succeeded is Unknown until the refresh ends. WorkloadsSafe is False if pods have an outage to bear,
                  or were not checked. TriedFirst says whether the remediation that tryFirst names has mended the Machine.
                items:
                  description: One aspect of an object's state, in the shape of `metav1.Condition`.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, as a sentence for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this was computed from.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: Why, as one word for programs.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect that this condition reports.
                      maxLength: 316
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              endTime:
                description: When it ended.
                format: date-time
                nullable: true
                type: string
              healthCheck:
                description: The MachineHealthCheck that asked, if one did.
                nullable: true
                type: string
              healthCheckFinding:
                description: What that check found, in Cluster API's words.
                nullable: true
                type: string
              machineDeployment:
                description: The Machine's MachineDeployment.
                nullable: true
                type: string
              message:
                description: What it waits for, or how it ended, and what you can do.
                nullable: true
                type: string
              nodeName:
                description: The Machine's Node.
                nullable: true
                type: string
              phase:
                description: The stage that the refresh is in. Succeeded, Failed and Cancelled are ends.
                enum:
                - Pending
                - Surging
                - Draining
                - Retiring
                - RollingBack
                - Succeeded
                - Failed
                - Cancelled
                - null
                nullable: true
                type: string
              pool:
                description: >-
                  The kind and the name of the Machine's pool, such as MachineSet/gpu, if that is
                  no MachineDeployment.
                nullable: true
                type: string
              replacement:
                description: The new Machine.
                nullable: true
                type: string
              replacementNodeName:
                description: The new Machine's Node.
                nullable: true
                type: string
              requestTime:
                description: When it was asked for, or last retried.
                format: date-time
                nullable: true
                type: string
              settingsFrom:
                description: >-
                  Which policy gave which settings, when this status last changed. The others
                  have their defaults.
                nullable: true
                type: string
              startTime:
                description: When its first attempt began.
                format: date-time
                nullable: true
                type: string
              strategy:
                description: The strategy of the attempt in flight, or of the last one.
                enum:
                - Surge
                - Detach
                - DeleteFirst
                - null
                nullable: true
                type: string
              trigger:
                description: What asked for it. Where several did, the most urgent.
                enum:
                - HealthCheck
                - GuardedDelete
                - Direct
                - MachineAnnotation
                - DeploymentAnnotation
                - Campaign
                - WholePool
                - MaxAge
                - null
                nullable: true
                type: string
              waitingOn:
                description: The reason for which it waits now. Empty once it has ended.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: MachineRefresh
        type: object
    selectableFields:
    - jsonPath: .status.phase
    - jsonPath: .status.clusterName
    - jsonPath: .spec.machineName
    served: true
    storage: true
    subresources:
      status: {}
