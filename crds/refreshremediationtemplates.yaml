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
