{{/*
Not empty if the history wants a claim of the default StorageClass, and this cluster could not bind one.
Its pod would stay Pending, and `helm --wait` would fail. With no cluster to ask, as in `helm template`, it is empty.
*/}}
{{- define "boundedrun.history.lacksStorage" -}}
{{- $values := .Values.history -}}
{{- $isChosen := or $values.database.secretName $values.volume.storageClassName $values.volume.claimName (not $values.volume.enabled) -}}
{{- if and (not $isChosen) (lookup "v1" "Namespace" "" "kube-system") -}}
{{- $found := lookup "v1" "PersistentVolumeClaim" .Release.Namespace (printf "%s-history" (include "boundedrun.fullname" .)) -}}
{{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items -}}
{{- $marks := pick (.metadata.annotations | default dict) "storageclass.kubernetes.io/is-default-class" "storageclass.beta.kubernetes.io/is-default-class" -}}
{{- $found = or $found (has "true" (values $marks)) -}}
{{- end -}}
{{- if not $found -}}
{{- range (lookup "v1" "PersistentVolume" "" "").items -}}
{{- $found = or $found (not (or .spec.storageClassName .spec.claimRef)) -}}
{{- end -}}
{{- end -}}
{{- if not $found }}true{{ end -}}
{{- end -}}
{{- end }}
