{{/* What our programs share. Each takes (dict "root" $ "name" "operator", "gateway" or "history"). */}}

{{- define "boundedrun.component.selector" -}}
{{ include "boundedrun.selectorLabels" .root }}
app.kubernetes.io/component: {{ .name }}
{{- end }}

{{- define "boundedrun.component.labels" -}}
{{ include "boundedrun.labels" .root }}
app.kubernetes.io/component: {{ .name }}
{{- end }}

{{- define "boundedrun.component.metadata" -}}
name: {{ include "boundedrun.fullname" .root }}-{{ .name }}{{ .suffix }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "boundedrun.component.labels" . | nindent 2 }}
{{- end }}

{{/* A Deployment's spec, up to the pod's containers. A new pod is ready before an old one is stopped, unless "single". */}}
{{- define "boundedrun.component.deployment" -}}
{{- $values := get .root.Values .name -}}
{{- if .single -}}
replicas: 1
strategy: {type: Recreate}
{{- else -}}
replicas: {{ $values.replicas }}
strategy:
  type: RollingUpdate
  rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
{{- end }}
selector:
  matchLabels:
    {{- include "boundedrun.component.selector" . | nindent 4 }}
template:
  metadata:
    labels:
      {{- merge (include "boundedrun.component.labels" . | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 6 }}
    {{- /* A cloud's webhook reads the service account only as a pod is made, so a change needs new pods. */}}
    {{- $annotations := deepCopy ($values.podAnnotations | default dict) }}
    {{- with ($values.serviceAccount).annotations }}
    {{- $_ := set $annotations "checksum/service-account" (toJson . | sha256sum) }}
    {{- end }}
    {{- with $annotations }}
    annotations:
      {{- toYaml . | nindent 6 }}
    {{- end }}
  spec:
    serviceAccountName: {{ include "boundedrun.fullname" .root }}-{{ .name }}
    automountServiceAccountToken: true
    enableServiceLinks: false
    {{- $given := pick $values "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
    {{- $_ := set $given "securityContext" (merge (dict) ($values.podSecurityContext | default dict) (.root.Values.podSecurityContext | default dict)) }}
    {{- $_ := set $given "imagePullSecrets" .root.Values.image.pullSecrets }}
    {{- range $field, $value := $given }}
    {{- if $value }}
    {{- dict $field $value | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
    {{- if not (or .single $values.topologySpreadConstraints) }}
    topologySpreadConstraints:
      {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
      - topologyKey: {{ . }}
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            {{- include "boundedrun.component.selector" $ | nindent 12 }}
      {{- end }}
    {{- end }}
{{- end }}

{{/* A container, ending in its env. /readyz fails once a watch has gone silent. */}}
{{- define "boundedrun.component.container" -}}
{{- $values := get .root.Values .name -}}
image: {{ include "boundedrun.image" .root | quote }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
securityContext:
  {{- toYaml .root.Values.securityContext | nindent 2 }}
resources:
  {{- toYaml $values.resources | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 180
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 5
  timeoutSeconds: 5
env:
  {{- with $values.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  - name: BOUNDEDRUN_NAMESPACE
    valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
  - name: BOUNDEDRUN_REPLICA
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
  - name: BOUNDEDRUN_LOG_LEVEL
    value: {{ .root.Values.logLevel }}
  - name: BOUNDEDRUN_HISTORY
    value: {{ (.root.Values.history).enabled | default false | quote }}
{{- end }}

{{/* Ends the container with its mounts, and the pod with its volumes. It also takes our own "mounts" and "volumes". */}}
{{- define "boundedrun.component.volumes" -}}
{{- $values := get .root.Values .name -}}
{{- with concat (.mounts | default list) ($values.extraVolumeMounts | default list) }}
    volumeMounts:
      {{- toYaml . | nindent 6 }}
{{- end }}
{{- with concat (.volumes | default list) ($values.extraVolumes | default list) }}
volumes:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
