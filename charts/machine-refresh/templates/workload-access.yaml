{{- if .Values.workloadAccess }}
{{ include "machine-refresh.grant" (dict "root" . "suffix" "-workload-access" "rules" "workload-access" "namespace" .Values.watchNamespace) }}
{{- end }}
