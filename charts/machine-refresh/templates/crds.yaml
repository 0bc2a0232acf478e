{{- /* Not in crds/, which Helm never upgrades. */}}
{{- if .Values.crds.install }}
{{- range .Files.Get "generated/crds.yaml" | splitList "---\n" | compact }}
---
{{ fromYaml . | merge (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) | toYaml }}
{{- end }}
{{- end }}
