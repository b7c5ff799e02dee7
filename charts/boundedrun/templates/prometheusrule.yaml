{{- if .Values.monitoring.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "boundedrun.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- merge (dict) .Values.monitoring.prometheusRule.labels (include "boundedrun.labels" . | fromYaml) | toYaml | nindent 4 }}
{{- $alerts := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- with $url := .Values.monitoring.prometheusRule.runbookURL }}
{{- range $alerts.groups }}
{{- range .rules }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $url (lower .alert)) }}
{{- end }}
{{- end }}
{{- end }}
spec:
  {{- toYaml $alerts | nindent 2 }}
{{- end }}
