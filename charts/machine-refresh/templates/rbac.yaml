apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "machine-refresh.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "machine-refresh.labels" . | nindent 4 }}
---
{{ include "machine-refresh.grant" (dict "root" . "suffix" "" "rules" "fleet" "namespace" .Values.watchNamespace) }}
---
{{ include "machine-refresh.grant" (dict "root" . "suffix" "-leader-election" "rules" "leader-election" "namespace" .Release.Namespace) }}
{{- /* These kinds have no namespace, so an instance for one namespace gets the roles without their bindings. */}}
{{- range list "campaigns" "fleet-policies" }}
---
{{ include (empty $.Values.watchNamespace | ternary "machine-refresh.grant" "machine-refresh.role") (dict "root" $ "suffix" (print "-" .) "rules" .) }}
{{- end }}
---
{{- $toClusterAPI := dict "cluster.x-k8s.io/aggregate-to-manager" "true" }}
{{ include "machine-refresh.role" (dict "root" . "suffix" "-health-checks" "rules" "health-checks" "labels" $toClusterAPI) }}
---
{{- /* Not gathered into the next role: if both were deleted together, Kubernetes would make that one again. */}}
{{ include "machine-refresh.grant" (dict "root" . "suffix" "-reboots" "rules" "reboots" "namespace" .Values.watchNamespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "machine-refresh.name" . }}-remediators
  labels:
    {{- include "machine-refresh.labels" . | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        refresh.cluster.x-k8s.io/aggregate-to-remediators: "true"
---
{{ include "machine-refresh.binding" (dict "root" . "suffix" "-remediators" "kind" "ClusterRole" "namespace" .Values.watchNamespace) }}
