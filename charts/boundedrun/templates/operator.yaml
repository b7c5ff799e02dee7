{{- $operator := dict "root" $ "name" "operator" }}
{{- $tls := .Values.gateway.tls }}
{{- $privateCA := and $tls.secretName $tls.caKey }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "boundedrun.component.metadata" $operator | nindent 2 }}
spec:
  {{- include "boundedrun.component.deployment" $operator | nindent 2 }}
      containers:
        - name: operator
          command: [python, -m, boundedrun.controller]
          ports:
            - {name: metrics, containerPort: 9090}
          {{- include "boundedrun.component.container" $operator | nindent 10 }}
            - name: BOUNDEDRUN_LISTEN
              value: ":9090"
            - name: BOUNDEDRUN_GATEWAY_URL
              value: {{ include "boundedrun.gatewayURL" . }}
            - name: BOUNDEDRUN_KEEP_SUCCEEDED
              value: {{ .Values.keep.succeeded | quote }}
            - name: BOUNDEDRUN_KEEP_EXHAUSTED
              value: {{ .Values.keep.exhausted | quote }}
            - name: BOUNDEDRUN_IMAGE
              value: {{ include "boundedrun.image" . | quote }}
      {{- if $privateCA }}
            - name: BOUNDEDRUN_GATEWAY_CA
              value: /etc/boundedrun/tls/ca.crt
      {{- $secret := dict "secretName" $tls.secretName "items" (list (dict "key" $tls.caKey "path" "ca.crt")) }}
      {{- $_ := set $operator "mounts" (list (dict "name" "gateway-ca" "mountPath" "/etc/boundedrun/tls" "readOnly" true)) }}
      {{- $_ := set $operator "volumes" (list (dict "name" "gateway-ca" "secret" $secret)) }}
      {{- end }}
      {{- with include "boundedrun.component.volumes" $operator }}{{ trimPrefix "\n" . | nindent 6 }}{{ end }}
