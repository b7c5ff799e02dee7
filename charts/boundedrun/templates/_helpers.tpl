{{/* Leaves room for the longest suffix, "-operator-metrics". */}}
{{- define "boundedrun.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-boundedrun" .Release.Name) (contains "boundedrun" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 46 | trimSuffix "-" -}}
{{- end }}

{{/* The programs that this release runs, with spaces between them. */}}
{{- define "boundedrun.components" -}}
operator gateway{{ if (.Values.history).enabled }} history{{ end }}
{{- end }}

{{- define "boundedrun.selectorLabels" -}}
app.kubernetes.io/name: boundedrun
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "boundedrun.labels" -}}
{{ include "boundedrun.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | quote }}
{{- with .Values.commonLabels }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* The annotations of an object that outlives the release. */}}
{{- define "boundedrun.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Delete=false,Prune=false
{{- end }}

{{- define "boundedrun.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{- define "boundedrun.scheme" -}}
{{ if .Values.gateway.tls.secretName }}https{{ else }}http{{ end }}
{{- end }}

{{- define "boundedrun.gatewayURL" -}}
{{ include "boundedrun.scheme" . }}://{{ include "boundedrun.fullname" . }}-gateway.{{ .Release.Namespace }}.svc
{{- end }}
