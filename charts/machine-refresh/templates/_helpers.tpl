{{/* Every object's name starts with this, so that several releases can share a cluster. */}}
{{- define "machine-refresh.name" -}}
{{- contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- end }}

{{- define "machine-refresh.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/*
A role. Takes the root context, a suffix for its name, the name of a file in generated/rules/, and a
namespace. With an empty namespace it is a ClusterRole.
*/}}
{{- define "machine-refresh.role" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ empty .namespace | ternary "ClusterRole" "Role" }}
metadata:
  name: {{ include "machine-refresh.name" .root }}{{ .suffix }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "machine-refresh.labels" .root | nindent 4 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
rules:
  {{- .root.Files.Get (printf "generated/rules/%s.yaml" .rules) | trim | nindent 2 }}
{{- end }}

{{/* The same role, and its binding to the controller. */}}
{{- define "machine-refresh.grant" -}}
{{ include "machine-refresh.role" . }}
---
{{ include "machine-refresh.binding" . }}
{{- end }}

{{/* The binding alone. With `kind`, it binds a ClusterRole also in one namespace. */}}
{{- define "machine-refresh.binding" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ include "machine-refresh.name" .root }}{{ .suffix }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "machine-refresh.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ default $kind .kind }}
  name: {{ include "machine-refresh.name" .root }}{{ .suffix }}
subjects:
  - kind: ServiceAccount
    name: {{ include "machine-refresh.name" .root }}
    namespace: {{ quote .root.Release.Namespace }}
{{- end }}
