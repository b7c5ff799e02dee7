{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- range splitList " " (include "boundedrun.components" .) }}
{{- $component := dict "root" $ "name" . }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "boundedrun.component.metadata" $component | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "boundedrun.component.selector" $component | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- if eq . "gateway" }}
    - ports: [{port: 8080}]
    {{- else if eq . "history" }}
    {{- /* No selector matches an API server. The service takes only connections with its certificate. */}}
    - ports: [{port: 10250}]
    {{- end }}
    - ports: [{port: 9090}]
      from:
        {{- with $policy.metricsFrom }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - namespaceSelector: {}
          podSelector:
            matchExpressions:
              - {key: boundedrun.dev/run-uid, operator: DoesNotExist}
        {{- end }}
{{- end }}
{{- end }}
{{- range $policy.runPods.namespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "boundedrun.fullname" $ }}-run-pods
  namespace: {{ quote . }}
  labels:
    {{- include "boundedrun.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchExpressions:
      - {key: boundedrun.dev/run-uid, operator: Exists}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
      to:
        {{- toYaml $policy.runPods.dns | nindent 8 }}
    - ports: [{port: 8080}]
      to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ $.Release.Namespace | quote }}}
          podSelector:
            matchLabels:
              {{- include "boundedrun.component.selector" (dict "root" $ "name" "gateway") | nindent 14 }}
    {{- with $policy.runPods.extraEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
