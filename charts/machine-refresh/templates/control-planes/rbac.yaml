{{- if .Values.controlPlanes }}
{{ include "machine-refresh.grant" (dict "root" . "suffix" "-control-planes" "rules" "control-planes" "namespace" .Values.watchNamespace) }}
{{- end }}
