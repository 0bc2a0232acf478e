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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
  name: refreshpolicies.refresh.cluster.x-k8s.io
spec:
  group: refresh.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: RefreshPolicy
    plural: refreshpolicies
    singular: refreshpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .spec.paused
      name: Paused
      type: boolean
    - jsonPath: .status.poolCount
      name: Pools
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "RefreshPolicy sets budgets, timeouts, windows and workload handling for the pools in its namespace. One applies to a pool: the highest priority, then the first name. A setting that it leaves out comes from the pool's FleetRefreshPolicy, or else has its default."
        properties:
          spec:
            default: {}
            description: Which pools the policy governs, and how they are refreshed.
            properties:
              attempts:
                description: >-
                  How many new Machines are tried before a refresh fails. The default is the
                  controller's --attempts.
                format: int32
                maximum: 100.0
                minimum: 1.0
                nullable: true
                type: integer
              blockedDrains:
                description: |-
                  What to do when a PodDisruptionBudget allows no eviction. Auto waits only where nothing is likely to open the
                  budget. Wait also waits for every budget that overlaps another or can never allow one. Drain never waits. Default: Auto
                enum:
                - Auto
                - Wait
                - Drain
                type: string
              brakes:
                default: {}
                description: When automatic refreshes hold back.
                properties:
                  cooldown:
                    description: |-
                      How long a Machine that recovered during a refresh waits before the next. It is also the first wait of repairs
                      in a pool whose new Machines keep failing, which doubles up to 8 times. Default: 10m
                    maxLength: 32
                    minLength: 2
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
                  maxUnhealthy:
                    description: |-
                      Automatic refreshes stop while more than this count or share of the worker Nodes of the Cluster, or of
                      the Machine's zone, are unhealthy. A lone unhealthy Node never stops them. Default: 50%
                    maxLength: 8
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: use a count from 0, or a percentage from 0% to 100%
                      rule: "type(self) == int ? self >= 0 : self.matches('^ *([0-9]+|([0-9]{1,2}|100) *%) *$')"
                type: object
              budget:
                default: {}
                description: How many Machines are refreshed at once, whatever asked for them.
                properties:
                  perCluster:
                    description: "A count, or a percentage of the replicas of all the Cluster's pools, rounded up. Default: 3"
                    maxLength: 8
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: use a count from 0, or a percentage from 0% to 100%
                      rule: "type(self) == int ? self >= 0 : self.matches('^ *([0-9]+|([0-9]{1,2}|100) *%) *$')"
                  perPool:
                    description: "A count, or a percentage of the pool's replicas, rounded up. Default: 1"
                    maxLength: 8
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: use a count from 0, or a percentage from 0% to 100%
                      rule: "type(self) == int ? self >= 0 : self.matches('^ *([0-9]+|([0-9]{1,2}|100) *%) *$')"
                type: object
              clusterSelector:
                description: The labels of the Clusters that it applies to. Empty selects all.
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
              deadNode:
                default: {}
                description: What to do when the Node of a flagged Machine is unreachable.
                properties:
                  action:
                    description: "Fence deletes the Machine without a drain, and frees its pods once the VM is gone. Wait leaves it the usual drain. Default: Fence"
                    enum:
                    - Fence
                    - Wait
                    type: string
                  after:
                    description: "How long the Node must have been unreachable. From then on its flagged Machine is deleted without waiting for a spare. Default: 5m"
                    maxLength: 32
                    minLength: 2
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
                  alsoFence:
                    description: >-
                      Kinds of infrastructure machine to fence beside those that are known to be
                      safe. List one only if its host is off once it is gone.
                    items:
                      maxLength: 63
                      minLength: 1
                      type: string
                    maxItems: 32
                    type: array
                type: object
              drain:
                default: {}
                description: Who moves the pods off the old Node, and how long they have.
                properties:
                  by:
                    description: |-
                      Refresh evicts the pods, and deletes the Machine only once they run elsewhere. ClusterAPI deletes the Machine
                      first, and leaves the drain to Cluster API. Default: Refresh
                    enum:
                    - Refresh
                    - ClusterAPI
                    type: string
                  podTimeout:
                    description: "How long the successor of a pod that was Ready has to become Ready. If it does not, the refresh goes back and fails. Default: 10m"
                    maxLength: 32
                    minLength: 2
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
                    - message: use a duration above zero
                      rule: self.matches('[1-9]')
                  soak:
                    description: |-
                      The time between the last move and the delete. The default is 30s if the workload cluster has a Service of type
                      LoadBalancer, and otherwise 0s.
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
                type: object
              failureTolerance:
                description: "Zone retires Machines in one zone at a time, and leaves healthy ones alone while another zone is down. Default: Node"
                enum:
                - Node
                - Zone
                type: string
              guardDeletes:
                description: |-
                  With true, a Machine that a person deletes is drained only once its replacement is usable. Each Machine gets a
                  pre-drain hook for that, so none is drained while the controller is down. Default: false
                type: boolean
              localVolumes:
                description: "Block keeps a Machine whose Node holds a bound local PersistentVolume. Discard gives up the data. Default: Block"
                enum:
                - Block
                - Discard
                type: string
              machineDeploymentSelector:
                description: |-
                  The labels of the pools that it applies to: MachineDeployments, and also stand-alone MachineSets, MachinePools and
                  KubeadmControlPlanes. Empty selects all.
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
              maxMachineAge:
                description: >-
                  Machines older than this are refreshed, oldest first. By default, age does not
                  matter.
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
                - message: use a duration above zero
                  rule: self.matches('[1-9]')
              paused:
                description: "Starts nothing while true, whatever the pool's other policy says. Work in flight finishes. Default: false"
                type: boolean
              priority:
                description: "Where several policies of one kind select a pool, the highest priority wins, then the first name. Default: 0"
                format: int32
                type: integer
              protectedPodsTimeout:
                description: "How long a refresh waits for pods that ask not to be disrupted, from when it first finds one. A repair never waits. Default: 24h"
                maxLength: 32
                minLength: 2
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
              provisionTimeout:
                description: |-
                  How long a new Machine has to become ready. The default is the controller's --provision-timeout. Without that
                  flag it is 20m, or 12m in a pool with autoscaler bounds.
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
                - message: use a duration above zero
                  rule: self.matches('[1-9]')
              soleReplicas:
                description: |-
                  What to do when all ready pods of a Deployment are on the Node. Auto starts a second copy first wherever that is
                  safe. Surge and Restart do so in two ways, and give up after soleReplicasTimeout. Evict only warns. Default: Auto
                enum:
                - Auto
                - Evict
                - Surge
                - Restart
                type: string
              soleReplicasTimeout:
                description: "How long Surge and Restart wait for the new pods before the drain goes ahead. So does Auto where Cluster API drains. Default: 5m"
                maxLength: 32
                minLength: 2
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
              strategy:
                description: |-
                  How Machines are replaced. Surge pauses the pool and raises its MachineSet. Detach takes the Machine out of its
                  set, which makes another. DeleteFirst gives up capacity, where there is no room for one more VM. Auto takes
                  Surge in a quiet pool, and Detach in any other. A control plane always takes Surge, and a stand-alone MachineSet
                  takes Detach for Surge. A MachinePool needs DeleteFirst. Default: Auto
                enum:
                - Auto
                - Surge
                - Detach
                - DeleteFirst
                type: string
              windows:
                description: >-
                  When age-based and whole-pool refreshes may start. With an empty list, or by
                  default, always.
                items:
                  properties:
                    duration:
                      description: How long it stays open, in elapsed time.
                      maxLength: 32
                      minLength: 2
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
                      - message: use a duration above zero
                        rule: self.matches('[1-9]')
                    schedule:
                      description: When it opens, as a cron expression of five fields, such as "0 2 * * 6".
                      maxLength: 128
                      type: string
                      x-kubernetes-validations:
                      - message: "write five fields: minute, hour, day of month, month, day of week"
                        rule: >-
                          self.matches('^[[:space:]]*(@[A-Za-z]+|[[:graph:]]+([[:space:]]+[[:graph:]]+){4})[[:space:]]*$')
                    timeZone:
                      description: The schedule's time zone, such as Europe/Berlin. The default is UTC.
                      maxLength: 64
                      minLength: 1
                      nullable: true
                      type: string
                  required:
                  - duration
                  - schedule
                  type: object
                maxItems: 32
                type: array
            type: object
          status:
            description: What the policy governs, and whether it is valid.
            nullable: true
            properties:
              conditions:
                description: >-
                  Valid, with the cause if it is not. An invalid policy starts nothing in its
                  pools.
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
              poolCount:
                description: How many pools it governs.
                format: int32
                nullable: true
                type: integer
              pools:
                description: >-
                  The first 100 of their names. A FleetRefreshPolicy lists none, since tenants
                  may be allowed to read it.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: RefreshPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    clusterctl.cluster.x-k8s.io: ""
  name: fleetrefreshpolicies.refresh.cluster.x-k8s.io
spec:
  group: refresh.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: FleetRefreshPolicy
    plural: fleetrefreshpolicies
    singular: fleetrefreshpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .spec.paused
      name: Paused
      type: boolean
    - jsonPath: .status.poolCount
      name: Pools
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "FleetRefreshPolicy has no namespace. It has the fields of a RefreshPolicy, and gives a pool each setting that the pool's RefreshPolicy leaves out. One applies to a pool: the highest priority, then the first name."
        properties:
          spec:
            default: {}
            description: >-
              Which pools the policy governs, and how they are refreshed where their
              RefreshPolicy does not say.
            properties:
              attempts:
                description: >-
                  How many new Machines are tried before a refresh fails. The default is the
                  controller's --attempts.
                format: int32
                maximum: 100.0
                minimum: 1.0
                nullable: true
                type: integer
              blockedDrains:
                description: |-
                  What to do when a PodDisruptionBudget allows no eviction. Auto waits only where nothing is likely to open the
                  budget. Wait also waits for every budget that overlaps another or can never allow one. Drain never waits. Default: Auto
                enum:
                - Auto
                - Wait
                - Drain
                type: string
              brakes:
                default: {}
                description: When automatic refreshes hold back.
                properties:
                  cooldown:
                    description: |-
                      How long a Machine that recovered during a refresh waits before the next. It is also the first wait of repairs
                      in a pool whose new Machines keep failing, which doubles up to 8 times. Default: 10m
                    maxLength: 32
                    minLength: 2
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
                  maxUnhealthy:
                    description: |-
                      Automatic refreshes stop while more than this count or share of the worker Nodes of the Cluster, or of
                      the Machine's zone, are unhealthy. A lone unhealthy Node never stops them. Default: 50%
                    maxLength: 8
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: use a count from 0, or a percentage from 0% to 100%
                      rule: "type(self) == int ? self >= 0 : self.matches('^ *([0-9]+|([0-9]{1,2}|100) *%) *$')"
                type: object
              budget:
                default: {}
                description: How many Machines are refreshed at once, whatever asked for them.
                properties:
                  perCluster:
                    description: "A count, or a percentage of the replicas of all the Cluster's pools, rounded up. Default: 3"
                    maxLength: 8
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: use a count from 0, or a percentage from 0% to 100%
                      rule: "type(self) == int ? self >= 0 : self.matches('^ *([0-9]+|([0-9]{1,2}|100) *%) *$')"
                  perPool:
                    description: "A count, or a percentage of the pool's replicas, rounded up. Default: 1"
                    maxLength: 8
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: use a count from 0, or a percentage from 0% to 100%
                      rule: "type(self) == int ? self >= 0 : self.matches('^ *([0-9]+|([0-9]{1,2}|100) *%) *$')"
                type: object
              clusterSelector:
                description: The labels of the Clusters that it applies to. Empty selects all.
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
              deadNode:
                default: {}
                description: What to do when the Node of a flagged Machine is unreachable.
                properties:
                  action:
                    description: "Fence deletes the Machine without a drain, and frees its pods once the VM is gone. Wait leaves it the usual drain. Default: Fence"
                    enum:
                    - Fence
                    - Wait
                    type: string
                  after:
                    description: "How long the Node must have been unreachable. From then on its flagged Machine is deleted without waiting for a spare. Default: 5m"
                    maxLength: 32
                    minLength: 2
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
                  alsoFence:
                    description: >-
                      Kinds of infrastructure machine to fence beside those that are known to be
                      safe. List one only if its host is off once it is gone.
                    items:
                      maxLength: 63
                      minLength: 1
                      type: string
                    maxItems: 32
                    type: array
                type: object
              drain:
                default: {}
                description: Who moves the pods off the old Node, and how long they have.
                properties:
                  by:
                    description: |-
                      Refresh evicts the pods, and deletes the Machine only once they run elsewhere. ClusterAPI deletes the Machine
                      first, and leaves the drain to Cluster API. Default: Refresh
                    enum:
                    - Refresh
                    - ClusterAPI
                    type: string
                  podTimeout:
                    description: "How long the successor of a pod that was Ready has to become Ready. If it does not, the refresh goes back and fails. Default: 10m"
                    maxLength: 32
                    minLength: 2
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
                    - message: use a duration above zero
                      rule: self.matches('[1-9]')
                  soak:
                    description: |-
                      The time between the last move and the delete. The default is 30s if the workload cluster has a Service of type
                      LoadBalancer, and otherwise 0s.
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
                type: object
              failureTolerance:
                description: "Zone retires Machines in one zone at a time, and leaves healthy ones alone while another zone is down. Default: Node"
                enum:
                - Node
                - Zone
                type: string
              guardDeletes:
                description: |-
                  With true, a Machine that a person deletes is drained only once its replacement is usable. Each Machine gets a
                  pre-drain hook for that, so none is drained while the controller is down. Default: false
                type: boolean
              localVolumes:
                description: "Block keeps a Machine whose Node holds a bound local PersistentVolume. Discard gives up the data. Default: Block"
                enum:
                - Block
                - Discard
                type: string
              machineDeploymentSelector:
                description: |-
                  The labels of the pools that it applies to: MachineDeployments, and also stand-alone MachineSets, MachinePools and
                  KubeadmControlPlanes. Empty selects all.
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
              maxMachineAge:
                description: >-
                  Machines older than this are refreshed, oldest first. By default, age does not
                  matter.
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
                - message: use a duration above zero
                  rule: self.matches('[1-9]')
              namespaces:
                description: The namespaces that it applies to. Left out, it applies to all.
                items:
                  maxLength: 72
                  pattern: ^ *[A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])? *$
                  type: string
                maxItems: 4096
                nullable: true
                type: array
                x-kubernetes-validations:
                - message: name at least one namespace, or leave the field out for all
                  rule: size(self) > 0
              paused:
                description: "Starts nothing while true, whatever the pool's other policy says. Work in flight finishes. Default: false"
                type: boolean
              priority:
                description: "Where several policies of one kind select a pool, the highest priority wins, then the first name. Default: 0"
                format: int32
                type: integer
              protectedPodsTimeout:
                description: "How long a refresh waits for pods that ask not to be disrupted, from when it first finds one. A repair never waits. Default: 24h"
                maxLength: 32
                minLength: 2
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
              provisionTimeout:
                description: |-
                  How long a new Machine has to become ready. The default is the controller's --provision-timeout. Without that
                  flag it is 20m, or 12m in a pool with autoscaler bounds.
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
                - message: use a duration above zero
                  rule: self.matches('[1-9]')
              soleReplicas:
                description: |-
                  What to do when all ready pods of a Deployment are on the Node. Auto starts a second copy first wherever that is
                  safe. Surge and Restart do so in two ways, and give up after soleReplicasTimeout. Evict only warns. Default: Auto
                enum:
                - Auto
                - Evict
                - Surge
                - Restart
                type: string
              soleReplicasTimeout:
                description: "How long Surge and Restart wait for the new pods before the drain goes ahead. So does Auto where Cluster API drains. Default: 5m"
                maxLength: 32
                minLength: 2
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
              strategy:
                description: |-
                  How Machines are replaced. Surge pauses the pool and raises its MachineSet. Detach takes the Machine out of its
                  set, which makes another. DeleteFirst gives up capacity, where there is no room for one more VM. Auto takes
                  Surge in a quiet pool, and Detach in any other. A control plane always takes Surge, and a stand-alone MachineSet
                  takes Detach for Surge. A MachinePool needs DeleteFirst. Default: Auto
                enum:
                - Auto
                - Surge
                - Detach
                - DeleteFirst
                type: string
              windows:
                description: >-
                  When age-based and whole-pool refreshes may start. With an empty list, or by
                  default, always.
                items:
                  properties:
                    duration:
                      description: How long it stays open, in elapsed time.
                      maxLength: 32
                      minLength: 2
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
                      - message: use a duration above zero
                        rule: self.matches('[1-9]')
                    schedule:
                      description: When it opens, as a cron expression of five fields, such as "0 2 * * 6".
                      maxLength: 128
                      type: string
                      x-kubernetes-validations:
                      - message: "write five fields: minute, hour, day of month, month, day of week"
                        rule: >-
                          self.matches('^[[:space:]]*(@[A-Za-z]+|[[:graph:]]+([[:space:]]+[[:graph:]]+){4})[[:space:]]*$')
                    timeZone:
                      description: The schedule's time zone, such as Europe/Berlin. The default is UTC.
                      maxLength: 64
                      minLength: 1
                      nullable: true
                      type: string
                  required:
                  - duration
                  - schedule
                  type: object
                maxItems: 32
                type: array
            type: object
          status:
            description: What the policy governs, and whether it is valid.
            nullable: true
            properties:
              conditions:
                description: >-
                  Valid, with the cause if it is not. An invalid policy starts nothing in its
                  pools.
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
              poolCount:
                description: How many pools it governs.
                format: int32
                nullable: true
                type: integer
              pools:
                description: >-
                  The first 100 of their names. A FleetRefreshPolicy lists none, since tenants
                  may be allowed to read it.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: FleetRefreshPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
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
            description: >-
              What to try before the Machine is replaced. The pool's RefreshPolicy has all
              other settings.
            properties:
              tryFirst:
                description: >-
                  Another remediation, such as a provider's reboot. The Machine is replaced only
                  if its check still fails afterwards.
                nullable: true
                properties:
                  templateRef:
                    description: Its template, in the Machine's namespace.
                    properties:
                      apiVersion:
                        description: >-
                          Such as infrastructure.cluster.x-k8s.io/v1beta2. The version that the API
                          server prefers is used.
                        maxLength: 317
                        minLength: 1
                        type: string
                      kind:
                        description: It ends in RemediationTemplate.
                        maxLength: 63
                        minLength: 1
                        type: string
                      name:
                        description: The template's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - apiVersion
                    - kind
                    - name
                    type: object
                  timeout:
                    default: 20m
                    description: How long the check may go on failing before the Machine is replaced.
                    maxLength: 32
                    minLength: 2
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
                    - message: use a duration above zero
                      rule: self.matches('[1-9]')
                required:
                - templateRef
                type: object
            type: object
        required:
        - spec
        title: RefreshRemediation
        type: object
    served: true
    storage: true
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
                    description: >-
                      What to try before the Machine is replaced. The pool's RefreshPolicy has all
                      other settings.
                    properties:
                      tryFirst:
                        description: >-
                          Another remediation, such as a provider's reboot. The Machine is replaced only
                          if its check still fails afterwards.
                        nullable: true
                        properties:
                          templateRef:
                            description: Its template, in the Machine's namespace.
                            properties:
                              apiVersion:
                                description: >-
                                  Such as infrastructure.cluster.x-k8s.io/v1beta2. The version that the API
                                  server prefers is used.
                                maxLength: 317
                                minLength: 1
                                type: string
                              kind:
                                description: It ends in RemediationTemplate.
                                maxLength: 63
                                minLength: 1
                                type: string
                              name:
                                description: The template's name.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - apiVersion
                            - kind
                            - name
                            type: object
                          timeout:
                            default: 20m
                            description: How long the check may go on failing before the Machine is replaced.
                            maxLength: 32
                            minLength: 2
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
                            - message: use a duration above zero
                              rule: self.matches('[1-9]')
                        required:
                        - templateRef
                        type: object
                    type: object
                type: object
            type: object
        required:
        - spec
        title: RefreshRemediationTemplate
        type: object
    served: true
    storage: true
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
