{{- $gateway := dict "root" $ "name" "gateway" }}
{{- $values := .Values.gateway }}
{{- $scheme := include "boundedrun.scheme" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "boundedrun.component.metadata" $gateway | nindent 2 }}
spec:
  {{- include "boundedrun.component.deployment" $gateway | nindent 2 }}
      {{- /* After the drain, a replica writes its spend and returns its grants. */}}
      terminationGracePeriodSeconds: {{ add $values.lingerSeconds $values.drainSeconds 60 }}
      containers:
        - name: gateway
          command: [python, -m, boundedrun.gateway]
          ports:
            - {name: gateway, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          {{- include "boundedrun.component.container" $gateway | nindent 10 }}
            - name: BOUNDEDRUN_LISTEN
              value: ":8080"
            - name: BOUNDEDRUN_ADMIN_LISTEN
              value: ":9090"
            - name: BOUNDEDRUN_LINGER_SECONDS
              value: {{ $values.lingerSeconds | quote }}
            - name: BOUNDEDRUN_DRAIN_SECONDS
              value: {{ $values.drainSeconds | quote }}
            {{- /* With no limit, this would be the whole node's memory. */}}
            {{- if (($values.resources).limits).memory }}
            - name: BOUNDEDRUN_MEMORY_LIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory}}
            {{- end }}
      {{- with $values.tls.secretName }}
            - name: BOUNDEDRUN_TLS_CERT
              value: /etc/boundedrun/tls/tls.crt
            - name: BOUNDEDRUN_TLS_KEY
              value: /etc/boundedrun/tls/tls.key
      {{- $_ := set $gateway "mounts" (list (dict "name" "tls" "mountPath" "/etc/boundedrun/tls" "readOnly" true)) }}
      {{- $_ := set $gateway "volumes" (list (dict "name" "tls" "secret" (dict "secretName" .))) }}
      {{- end }}
      {{- with include "boundedrun.component.volumes" $gateway }}{{ trimPrefix "\n" . | nindent 6 }}{{ end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "boundedrun.component.metadata" $gateway | nindent 2 }}
  {{- with $values.externalURL }}
  annotations:
    boundedrun.dev/external-url: {{ quote . }}
  {{- end }}
spec:
  # A pod keeps to one replica, which holds its cache, its recent calls, and the paid answer that a retry is owed.
  sessionAffinity: ClientIP
  selector:
    {{- include "boundedrun.component.selector" $gateway | nindent 4 }}
  ports:
    - name: {{ $scheme }}
      port: {{ if eq $scheme "https" }}443{{ else }}80{{ end }}
      targetPort: gateway
{{- if $values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "boundedrun.component.metadata" $gateway | nindent 2 }}
spec:
  maxUnavailable: {{ $values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "boundedrun.component.selector" $gateway | nindent 6 }}
{{- end }}
