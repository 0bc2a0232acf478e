---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    clusterctl.cluster.x-k8s.io: ""
  name: refreshcampaigns.refresh.cluster.x-k8s.io
spec:
  group: refresh.cluster.x-k8s.io
  names:
    kind: RefreshCampaign
    plural: refreshcampaigns
    shortNames:
    - campaign
    - campaigns
    singular: refreshcampaign
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.targets
      name: Targets
      type: integer
    - jsonPath: .status.replaced
      name: Replaced
      type: integer
    - jsonPath: .status.failed
      name: Failed
      type: integer
    - jsonPath: .status.stage
      name: Stage
      type: integer
    - jsonPath: .status.waitingOn
      name: Waiting On
      type: string
    - jsonPath: .status.conditions[?(@.type=="Succeeded")].status
      name: Succeeded
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.estimatedEndTime
      name: Estimated End
      priority: 1
      type: string
    - jsonPath: .spec.template.requestedBy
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
          RefreshCampaign chooses Machines once, and makes a MachineRefresh for each,
          stage by stage. It is cluster-scoped. Deleting it cancels it.
        properties:
          spec:
            description: Which Machines to refresh, and at what pace.
            properties:
              approvedBy:
                description: Who has set approvedStage, for the report.
                nullable: true
                properties:
                  stage:
                    description: >-
                      The stage that they have approved, so that the approval of another is not taken
                      for theirs.
                    format: int32
                    minimum: 0.0
                    type: integer
                  user:
                    description: "Their user name. It is their own word: the audit log has the proof."
                    maxLength: 256
                    type: string
                required:
                - stage
                - user
                type: object
              approvedStage:
                description: >-
                  The number of the one stage that is approved. Stages count from 1, and each
                  repeat has a number of its own.
                format: int32
                minimum: 0.0
                nullable: true
                type: integer
              cancel:
                description: Set to true to withdraw its requests and end it. That cannot be taken back.
                nullable: true
                type: boolean
              maxFailures:
                description: |-
                  How many failed refreshes and unhealthy replacements are tolerated. One more holds the campaign, until you raise
                  this or mend one. The default is 0.
                format: int32
                minimum: 0.0
                nullable: true
                type: integer
              paused:
                description: >-
                  While true, none of its refreshes makes a VM or deletes a Machine. Repairs go
                  on.
                nullable: true
                type: boolean
              queries:
                description: >-
                  Prometheus queries. Any sample, or no whole answer, holds the campaign. They go
                  to the controller's --prometheus-url.
                items:
                  properties:
                    name:
                      description: What messages call it.
                      maxLength: 63
                      minLength: 1
                      type: string
                    query:
                      description: PromQL that returns nothing while all is well.
                      maxLength: 4096
                      minLength: 1
                      type: string
                  required:
                  - name
                  - query
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              reason:
                description: Why, for the people who read this later. Each MachineRefresh gets it too.
                maxLength: 1024
                nullable: true
                type: string
              stages:
                description: >-
                  The stages, in order. The last repeats until no target is left. With none, all
                  targets are one stage.
                items:
                  properties:
                    approval:
                      description: >-
                        With Manual, it starts once spec.approvedStage has its number, each time. The
                        default is Automatic.
                      enum:
                      - Automatic
                      - Manual
                      - null
                      nullable: true
                      type: string
                    count:
                      description: "How many Machines: a count, or a percentage of all targets, rounded up."
                      maxLength: 8
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: use a count from 1, or a percentage from 1% to 100% with no space in it
                        rule: "type(self) == int ? self >= 1 : self.matches('^([1-9][0-9]*|[1-9][0-9]?%|100%)$')"
                    soak:
                      description: How long to wait after this stage, before the next starts.
                      maxLength: 32
                      minLength: 2
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: write a duration like 90s, 1h30m or 30d
                        rule: >-
                          self.matches('[0-9]') && self.matches('^ *(((,? +)?[0-9]+
                          *(?i:w|wks?|weeks?))?((,? +)?[0-9]+ *(?i:d|days?))?((,? +)?[0-9]+[.][0-9]+ *(?i:h|hrs?|hours?)|((,?
                          +)?[0-9]+ *(?i:h|hrs?|hours?))?((,? +)?[0-9]+[.][0-9]+
                          *(m|(?i:mins?|minutes?))|((,? +)?[0-9]+ *(m|(?i:mins?|minutes?)))?((,? +)?[0-9]+[.][0-9]+
                          *(?i:s|secs?|seconds?)|((,? +)?[0-9]+
                          *(?i:s|secs?|seconds?))?)))|(?i:P([0-9]+W)?([0-9]+D)?(T([0-9]+H)?([0-9]+M)?([0-9]+S)?)?)) *$')
                  required:
                  - count
                  type: object
                maxItems: 32
                type: array
              targets:
                description: >-
                  The Machines. All fields that are given must match, and at least one is
                  required. It cannot be changed.
                properties:
                  clusterSelector:
                    description: The labels of their Clusters.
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
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: >-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the
                          matchLabels map is equivalent to an element of matchExpressions, whose key field is
                          "key", the operator is "In", and the values array contains only "value". The
                          requirements are ANDed.
                        type: object
                    type: object
                  createdBefore:
                    description: >-
                      Machines that were created before this time, such as 2027-03-01T02:00:00Z or
                      2027-03-01. With no zone it is UTC.
                    maxLength: 64
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: write a time like 2027-03-01T02:00:00Z, or a date like 2027-03-01
                      rule: self.matches('^ *[0-9]{4}-[0-9]{2}-[0-9]{2}')
                  machineSelector:
                    description: The labels of the Machines.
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
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: >-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the
                          matchLabels map is equivalent to an element of matchExpressions, whose key field is
                          "key", the operator is "In", and the values array contains only "value". The
                          requirements are ANDed.
                        type: object
                    type: object
                  namespaces:
                    description: The Machines' namespaces.
                    items:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 1000
                    type: array
                  nodeSelector:
                    description: >-
                      The labels of their Nodes. Each Cluster that the other fields leave is read for
                      this.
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
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: >-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the
                          matchLabels map is equivalent to an element of matchExpressions, whose key field is
                          "key", the operator is "In", and the values array contains only "value". The
                          requirements are ANDed.
                        type: object
                    type: object
                type: object
                x-kubernetes-validations:
                - message: "targets cannot be changed, since they are chosen once: create another RefreshCampaign"
                  rule: self == oldSelf
                - message: "this would select every Machine: give namespaces, createdBefore, or a selector that is not empty"
                  rule: >-
                    (has(self.namespaces) && size(self.namespaces) > 0) || has(self.createdBefore)
                    || size(self.?clusterSelector.?matchLabels.orValue({})) +
                    size(self.?clusterSelector.?matchExpressions.orValue([])) +
                    size(self.?machineSelector.?matchLabels.orValue({})) + size(self.?machineSelector.?matchExpressions.orValue([])) +
                    size(self.?nodeSelector.?matchLabels.orValue({})) +
                    size(self.?nodeSelector.?matchExpressions.orValue([])) > 0
              template:
                description: The spec of the MachineRefreshes that it makes from now on.
                nullable: true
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
                  cordon:
                    description: Set to true to cordon each Node when its MachineRefresh is made.
                    nullable: true
                    type: boolean
                  keep:
                    description: Set to true to keep each VM until `kubectl refresh discard`.
                    nullable: true
                    type: boolean
                  reason:
                    description: In place of the campaign's reason.
                    maxLength: 1024
                    nullable: true
                    type: string
                  requestedBy:
                    description: "Who has asked. It is their own word: the audit log has the proof."
                    maxLength: 256
                    nullable: true
                    type: string
                  strategy:
                    description: How to replace each Machine, in place of its policy's strategy.
                    enum:
                    - Auto
                    - Surge
                    - Detach
                    - DeleteFirst
                    - null
                    nullable: true
                    type: string
                type: object
            required:
            - targets
            type: object
            x-kubernetes-validations:
            - message: "a cancel cannot be taken back: create another RefreshCampaign"
              rule: "!has(oldSelf.cancel) || !oldSelf.cancel || (has(self.cancel) && self.cancel)"
          status:
            description: How far the campaign has come.
            nullable: true
            properties:
              active:
                description: The targets of the present stage that have not ended.
                format: int32
                nullable: true
                type: integer
              conditions:
                description: >-
                  Succeeded is Unknown until it ends, and True only if every Machine that matched
                  is gone.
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
              estimatedEndTime:
                description: |-
                  When it ends at the pace so far and in the pools' windows, if approvals come at once. Empty before the first
                  replacement, and while it is held.
                format: date-time
                nullable: true
                type: string
              failed:
                description: The targets whose refresh has failed.
                format: int32
                nullable: true
                type: integer
              firstOfStage:
                description: "For the controller: the place of the last stage's first target in the CampaignTargets, from 0."
                format: int32
                nullable: true
                type: integer
              gone:
                description: >-
                  The targets that something else has removed, such as a rollout or another
                  refresh.
                format: int32
                nullable: true
                type: integer
              leftOut:
                description: >-
                  The Machines that match and are no targets, because their refresh would be
                  refused.
                format: int32
                nullable: true
                type: integer
              leftOutMessage:
                description: Some of those, and why.
                nullable: true
                type: string
              message:
                description: What it waits for, or how it ended, and what you can do.
                nullable: true
                type: string
              pending:
                description: The targets whose stage has not started.
                format: int32
                nullable: true
                type: integer
              progress:
                description: "For the controller: the state of each target, in runs such as 40R1F959P."
                nullable: true
                type: string
              replaced:
                description: The targets that it has replaced.
                format: int32
                nullable: true
                type: integer
              replacements:
                description: "For the controller: the first few new Machines of the last stage, and those that it has seen unhealthy."
                items:
                  properties:
                    name:
                      description: Its name, in that Machine's namespace.
                      maxLength: 253
                      type: string
                    target:
                      description: The place in the CampaignTargets of the Machine that it has replaced, from 0.
                      format: int32
                      type: integer
                    unhealthy:
                      description: Whether it is sick, or was when it went.
                      type: boolean
                  required:
                  - name
                  - target
                  type: object
                maxItems: 500
                type: array
              reported:
                description: "For the controller: the same, as far as the CampaignReports have it."
                nullable: true
                type: string
              skipped:
                description: The targets that stay because their MachineRefresh was cancelled or deleted.
                format: int32
                nullable: true
                type: integer
              stage:
                description: The number of the last stage that has started, from 1.
                format: int32
                nullable: true
                type: integer
              stageEndTime:
                description: When it ended, and its soak began.
                format: date-time
                nullable: true
                type: string
              stageSeconds:
                description: >-
                  For how long its refreshes were free to move before workingSince. Soaks, holds
                  and closed windows do not count.
                format: int64
                nullable: true
                type: integer
              stageStartTime:
                description: When that last stage started.
                format: date-time
                nullable: true
                type: string
              targets:
                description: >-
                  How many Machines were chosen. The six counts from pending to skipped add up to
                  this.
                format: int32
                nullable: true
                type: integer
              triedBeforeStage:
                description: How many targets were replaced or had failed when it started.
                format: int32
                nullable: true
                type: integer
              unapprovedStage:
                description: >-
                  The number of the stage that lacks its approval, once the stage before it has
                  ended.
                format: int32
                nullable: true
                type: integer
              waitingOn:
                description: The reason for which it waits now. Empty once it has ended.
                nullable: true
                type: string
              workingSince:
                description: Since when they are free to move. Empty while they are not.
                format: date-time
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: RefreshCampaign
        type: object
        x-kubernetes-validations:
        - message: "the name becomes a label's value: use 63 characters at most"
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
