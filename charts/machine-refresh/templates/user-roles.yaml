{{ include "machine-refresh.role" (dict "root" . "suffix" "-view" "rules" "view") }}
---
{{ include "machine-refresh.role" (dict "root" . "suffix" "-edit" "rules" "edit") }}
---
{{ include "machine-refresh.role" (dict "root" . "suffix" "-on-call" "rules" "on-call") }}
---
{{ include "machine-refresh.role" (dict "root" . "suffix" "-doctor" "rules" "doctor" "namespace" .Release.Namespace) }}
