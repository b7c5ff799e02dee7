{{- range splitList " " (include "boundedrun.components" .) }}
{{- $component := dict "root" $ "name" . "suffix" "-metrics" }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "boundedrun.component.metadata" $component | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "boundedrun.component.selector" $component | nindent 4 }}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
{{- end }}
