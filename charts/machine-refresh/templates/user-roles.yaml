{{ include "machine-refresh.role" (dict "root" . "suffix" "-view" "rules" "view") }}
---
{{ include "machine-refresh.role" (dict "root" . "suffix" "-edit" "rules" "edit") }}
