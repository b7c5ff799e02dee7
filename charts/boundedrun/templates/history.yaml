{{- if (.Values.history).enabled }}
{{- $values := .Values.history }}
{{- $name := printf "%s-history" (include "boundedrun.fullname" .) }}
{{- $history := dict "root" $ "name" "history" "single" true }}
{{- $metadata := include "boundedrun.component.metadata" $history | fromYaml }}
{{- $postgres := $values.database.secretName }}
{{- $hasClaim := and (not $postgres) $values.volume.enabled (not (include "boundedrun.history.lacksStorage" .)) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- include "boundedrun.component.deployment" $history | nindent 2 }}
      containers:
        - name: history
          command: [python, -m, boundedrun.history]
          ports:
            {{- /* The firewall between a managed control plane and its nodes usually lets this port through. */}}
            - {name: api, containerPort: 10250}
            - {name: metrics, containerPort: 9090}
          {{- include "boundedrun.component.container" $history | nindent 10 }}
            - name: BOUNDEDRUN_LISTEN
              value: ":9090"
            - name: BOUNDEDRUN_HISTORY_LISTEN
              value: ":10250"
            - name: BOUNDEDRUN_HISTORY_SERVICE
              value: {{ $name }}
            - name: BOUNDEDRUN_HISTORY_OWNER
              value: {{ $name }}
            - name: BOUNDEDRUN_HISTORY_RETENTION
              value: {{ $values.retention | quote }}
            - name: BOUNDEDRUN_HISTORY_DATABASE
              {{- if $postgres }}
              valueFrom: {secretKeyRef: {name: {{ quote $postgres }}, key: {{ quote $values.database.key }}}}
              {{- else }}
              value: sqlite:////var/lib/boundedrun/history.db
              {{- end }}
      {{- $data := dict "name" "data" "emptyDir" dict }}
      {{- if $hasClaim }}
      {{- $data = dict "name" "data" "persistentVolumeClaim" (dict "claimName" ($values.volume.claimName | default $name)) }}
      {{- end }}
      {{- $_ := set $history "mounts" (list (dict "name" "data" "mountPath" "/var/lib/boundedrun") (dict "name" "tmp" "mountPath" "/tmp")) }}
      {{- $_ := set $history "volumes" (list $data (dict "name" "tmp" "emptyDir" (dict "medium" "Memory"))) }}
      {{- with include "boundedrun.component.volumes" $history }}{{ trimPrefix "\n" . | nindent 6 }}{{ end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    {{- include "boundedrun.component.selector" $history | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: api}
{{- if and $hasClaim (not $values.volume.claimName) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- toYaml $metadata | nindent 2 }}
  annotations:
    {{- include "boundedrun.keep" . | nindent 4 }}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ quote $values.volume.size }}}}
  {{- with $values.volume.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
---
# Lets the service read how the API server identifies itself to the APIs that extend it.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- set (deepCopy $metadata) "namespace" "kube-system" | toYaml | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
# This only lets a request reach the service, which then asks whether its user may read the runs in question.
{{- $readers := set (omit $metadata "namespace") "name" (printf "%s-readers" $name) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- toYaml $readers | nindent 2 }}
rules:
  - apiGroups: [history.boundedrun.dev]
    resources: [runs, runs/calls, runs/timeline, runs/log, runs/transcript, report]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- toYaml $readers | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $readers.name }}}
subjects:
  {{- range $values.readerGroups }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end }}
