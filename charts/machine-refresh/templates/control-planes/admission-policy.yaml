{{- if .Values.controlPlanes }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "machine-refresh.name" . }}-hold
  labels:
    {{- include "machine-refresh.labels" . | nindent 4 }}
spec:
  # An error must not keep any Machine from being deleted. A pre-drain hook still holds the drain of a held one.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [cluster.x-k8s.io]
        apiVersions: ["*"]
        resources: [machines]
        operations: [DELETE]
  matchConditions:
    - name: held
      expression: has(oldObject.metadata.annotations) && 'refresh.cluster.x-k8s.io/held' in oldObject.metadata.annotations
  variables:
    - name: isDeleting
      expression: has(oldObject.metadata.deletionTimestamp)
    - name: isMoved
      expression: "'clusterctl.cluster.x-k8s.io/delete-for-move' in oldObject.metadata.annotations"
    # A KubeadmControlPlane that is being deleted removes this hook first. So a Cluster can go while we are down.
    - name: controlPlaneIsDeleting
      expression: "!('pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup' in oldObject.metadata.annotations)"
  validations:
    - expression: variables.isDeleting || variables.isMoved || variables.controlPlaneIsDeleting
      reason: Forbidden
      message: >-
        machine-refresh holds this Machine until its replacement is ready (annotation refresh.cluster.x-k8s.io/held).
        Wait for that, or end the refresh with `kubectl refresh cancel MACHINE`.
        If the controller is stopped, run `machine-refresh release`.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "machine-refresh.name" . }}-hold
  labels:
    {{- include "machine-refresh.labels" . | nindent 4 }}
spec:
  policyName: {{ include "machine-refresh.name" . }}-hold
  validationActions: [Deny]
  {{- with .Values.watchNamespace }}
  matchResources:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ quote . }}
  {{- end }}
{{- end }}
