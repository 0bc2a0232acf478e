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
