# Unknown keys are refused. The operator, the gateway and the history service run from one image.
image:
  # Where you pushed the image. Runs with `verify.protect` or `freeze` pull it too, in their own namespaces.
  repository: boundedrun
  # Defaults to the chart's appVersion.
  tag: ""
  # sha256:... It takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Replaces the prefix of every object's name.
fullnameOverride: ""
# Added to every object.
commonLabels: {}
# DEBUG, INFO, WARNING or ERROR.
logLevel: INFO

crds:
  # The CRDs are upgraded with the release, and stay when it is uninstalled.
  install: true

rbac:
  # Lets the built-in view role read runs and batches, and edit and admin write them.
  # None of them can write a status, a ladder or a quota.
  aggregate: true
  # Who may reach the gateway through the API server, as `boundedrun wrap` does. A call still needs a run's token.
  gatewayProxy:
    - {kind: Group, name: "system:authenticated"}

# How long runs and batches stay after they end, such as 7d. The volumes that they made are deleted with them.
# Empty keeps them for ever. A run's own ttlSecondsAfterSuccess comes first.
keep:
  succeeded: ""
  # An exhausted run holds unfinished work, which cannot be resumed once it is deleted.
  exhausted: ""

# These meet the `restricted` Pod Security level. The image's own user is 65532.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

operator:
  # One is active, through a Lease. More only shorten the gap when a node is lost.
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    # An active run takes about 100 kB, or more with a large template or checkpoint.
    limits: {memory: 2Gi}
  # Such as HTTPS_PROXY, which the operator's probes of providers need as much as the gateway does.
  env: []
  serviceAccount:
    # Such as eks.amazonaws.com/role-arn. The operator probes providers, so both need a cloud's identity.
    annotations: {}
  extraVolumes: []
  extraVolumeMounts: []
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Defaults to a preference for different nodes and zones.
  topologySpreadConstraints: []

gateway:
  replicas: 2
  # An address of your own for the gateway, such as an Ingress. `boundedrun wrap` then calls that directly.
  externalURL: ""
  resources:
    requests: {cpu: 250m, memory: 192Mi}
    # A replica admits only the requests that fit in this limit, which must be at least 256Mi.
    limits: {memory: 1Gi}
  # Such as HTTPS_PROXY and OTEL_EXPORTER_OTLP_ENDPOINT.
  env: []
  serviceAccount:
    annotations: {}
  extraVolumes: []
  extraVolumeMounts: []
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Defaults to a preference for different nodes and zones.
  topologySpreadConstraints: []
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1
  # A replica that is told to stop goes on taking calls for this long, while the Service forgets it.
  lingerSeconds: 10
  # Then calls in flight have this long to finish. It exits as soon as they have.
  drainSeconds: 600
  tls:
    # A kubernetes.io/tls Secret in this namespace, for the name FULLNAME-gateway.NAMESPACE.svc. Empty: plain HTTP.
    secretName: ""
    # The key of that Secret that holds the CA to give to run pods. Empty if their images trust it already.
    caKey: ca.crt

# Keeps calls, outcomes, budget changes and the ends of logs. No budget depends on it.
history:
  enabled: true
  # How long records are kept: a number of days or hours.
  retention: 90d
  # For SQLite. A million calls take about 150 MiB.
  volume:
    # False for a cluster with no storage. The history is then lost with its pod.
    enabled: true
    size: 10Gi
    # Defaults to the cluster's. SQLite needs a block device: do not use NFS.
    storageClassName: ""
    # A PersistentVolumeClaim of your own, in place of the one that the chart makes and never deletes.
    claimName: ""
  database:
    # A Secret in this namespace that holds a postgresql:// URL. With it, there is no volume.
    secretName: ""
    key: url
  # Whose requests reach the service. Each is then answered only with what RBAC lets that user see.
  readerGroups: [system:authenticated]
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}
  # Added to the top-level podSecurityContext, so that the volume is writable. On OpenShift, set fsGroup to null.
  podSecurityContext: {fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch}
  env: []
  serviceAccount:
    annotations: {}
  # Such as the CA of your PostgreSQL server.
  extraVolumes: []
  extraVolumeMounts: []
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

networkPolicy:
  # Closes every port of our pods but the gateway's own, the history's API and the metrics.
  enabled: true
  # Who may read the metrics, which name every tenant's runs. Defaults to every pod that is not a run's.
  metricsFrom: []
  runPods:
    # In these namespaces, which must exist, run pods can reach only DNS and the gateway.
    namespaces: []
    # Where the cluster's DNS is.
    dns:
      - namespaceSelector:
          matchLabels: {kubernetes.io/metadata.name: kube-system}
        podSelector:
          matchLabels: {k8s-app: kube-dns}
    # More egress rules, such as one for your Git server.
    extraEgress: []

# The first two need the Prometheus Operator's CRDs.
monitoring:
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  prometheusRule:
    enabled: false
    labels: {}
    # Where people can read docs/tasks/runbook.md. A released chart comes with its own release's address.
    runbookURL: ""
  dashboard:
    enabled: false
    labels: {}
