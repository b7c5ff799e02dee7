{{- define "boundedrun.rules.shared.cluster" -}}
- apiGroups: [boundedrun.dev]
  resources: [boundedruns, fleetladders]
  verbs: [get, list, watch]
- apiGroups: [boundedrun.dev]
  resources: [boundedruns/status, fleetladders/status]
  verbs: [update]
# For a ladder's namespaceSelector.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
- apiGroups: [history.boundedrun.dev]
  resources: [records]
  verbs: [create]
{{- end }}

{{- define "boundedrun.rules.shared.namespace" -}}
# Providers' keys.
- apiGroups: [""]
  resources: [secrets]
  verbs: [list, watch]
# The records of quotas, changes and shares of rate limits.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, update]
{{- end }}

{{- define "boundedrun.rules.gateway.cluster" -}}
{{ include "boundedrun.rules.shared.cluster" . }}
{{- end }}

{{- define "boundedrun.rules.gateway.namespace" -}}
{{ include "boundedrun.rules.shared.namespace" . }}
# Each replica's heartbeat.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create, patch, delete]
{{- end }}

{{- define "boundedrun.rules.operator.cluster" -}}
{{ include "boundedrun.rules.shared.cluster" . }}
# To make and stop a batch's items, to clear an acknowledgement, and for ttlSecondsAfterSuccess.
- apiGroups: [boundedrun.dev]
  resources: [boundedruns]
  verbs: [create, patch, delete]
- apiGroups: [boundedrun.dev]
  resources: [boundedbatches]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [boundedrun.dev]
  resources: [boundedbatches/status]
  verbs: [update]
# The tasks files that a batch names in itemsFrom.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get]
- apiGroups: [boundedrun.dev]
  resources: [budgetquotas]
  verbs: [get, list, watch]
- apiGroups: [boundedrun.dev]
  resources: [budgetquotas/status]
  verbs: [update]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, patch, delete]
# A pod is stopped by setting its deadline, which leaves its logs.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, patch]
# The output of `verify`, and the ends of logs for the history.
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
# Each start's token, which is never read back.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create, delete]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [create]
# Only Events say why admission refused a pod, or why a volume will not mount.
- apiGroups: [""]
  resources: [events]
  verbs: [create, list]
# While it is down, no namespace can be deleted.
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1alpha1.history.boundedrun.dev]
  verbs: [get, delete]
{{- end }}

{{- define "boundedrun.rules.operator.namespace" -}}
{{ include "boundedrun.rules.shared.namespace" . }}
# Notifications that have been sent.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [delete]
# Its own lock, and the heartbeats of gateways that have died.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update, delete]
{{- end }}

{{- define "boundedrun.rules.history.cluster" -}}
# To ask what a reader may see, and when their namespace was made.
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
# It registers its own API, as a dependent of this role.
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1alpha1.history.boundedrun.dev]
  verbs: [get, create, patch, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [{{ include "boundedrun.fullname" . }}-history]
  verbs: [get]
{{- end }}

{{- range $name := splitList " " (include "boundedrun.components" .) }}
{{- $component := dict "root" $ "name" $name }}
{{- $fullname := printf "%s-%s" (include "boundedrun.fullname" $) $name }}
{{- $namespaced := include "boundedrun.component.metadata" $component | fromYaml }}
{{- /*
The gateway's account and rights outlive an uninstall: a replica that is draining needs them to return its grants.
A pre-delete hook could wait for that instead, but would block every uninstall of a release whose image cannot start.
*/}}
{{- if eq $name "gateway" }}
{{- $_ := set $namespaced "annotations" (include "boundedrun.keep" $ | fromYaml) }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $given := ((get $.Values $name).serviceAccount).annotations }}
  {{- merge (deepCopy $namespaced) (ternary dict (dict "annotations" $given) (empty $given)) | toYaml | nindent 2 }}
automountServiceAccountToken: false
{{- range $kind, $scope := omit (dict "ClusterRole" "cluster" "Role" "namespace") (ternary "Role" "" (eq $name "history")) }}
{{- $metadata := ternary (omit $namespaced "namespace") $namespaced (eq $scope "cluster") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- include (printf "boundedrun.rules.%s.%s" $name $scope) $ | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $fullname }}}
subjects:
  - {kind: ServiceAccount, name: {{ $fullname }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
