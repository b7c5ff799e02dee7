{{- /* Status holds the ledger, a ladder says where keys are sent and a quota binds tenants, so writing them is left to administrators. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "boundedrun.fullname" . }}-view
  labels:
    {{- include "boundedrun.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: {{ .Values.rbac.aggregate | quote }}
rules:
  - apiGroups: [boundedrun.dev]
    resources: [boundedruns, boundedbatches, budgetquotas, fleetladders]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "boundedrun.fullname" . }}-edit
  labels:
    {{- include "boundedrun.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: {{ .Values.rbac.aggregate | quote }}
rules:
  - apiGroups: [boundedrun.dev]
    resources: [boundedruns, boundedbatches]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
{{- /* Prompts may hold anything that the agent has read, so `view` does not include them, as it does not Secrets. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "boundedrun.fullname" . }}-transcripts
  labels:
    {{- include "boundedrun.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: {{ .Values.rbac.aggregate | quote }}
rules:
  - apiGroups: [boundedrun.dev]
    resources: [boundedruns/transcript]
    verbs: [get]
