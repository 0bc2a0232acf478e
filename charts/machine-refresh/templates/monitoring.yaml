{{- $labels := merge (include "machine-refresh.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "machine-refresh.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "machine-refresh.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "machine-refresh.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "machine-refresh.name" . }}-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "machine-refresh.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  machine-refresh.json: |
    {{- .Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
