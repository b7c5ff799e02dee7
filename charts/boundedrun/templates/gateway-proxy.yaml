{{- /* `boundedrun wrap` finds the gateway's Service, and calls it through the API server. */}}
{{- with .Values.rbac.gatewayProxy }}
{{- $component := dict "root" $ "name" "gateway" "suffix" "-proxy" }}
{{- $service := printf "%s-gateway" (include "boundedrun.fullname" $) }}
{{- $scheme := include "boundedrun.scheme" $ }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "boundedrun.component.metadata" $component | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [services]
    resourceNames: [{{ $service }}]
    verbs: [get]
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["{{ $scheme }}:{{ $service }}:{{ $scheme }}"]
    verbs: [get, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "boundedrun.component.metadata" $component | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $service }}-proxy}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
