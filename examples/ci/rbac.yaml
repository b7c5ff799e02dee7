# The rights that job.sh needs. They cover every Secret in the namespace, so give CI a namespace of its own.
#   kubectl apply -n NAMESPACE -f rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ci
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ci
rules:
  - apiGroups: [boundedrun.dev]
    resources: [boundedruns]
    verbs: [create, get, list, watch, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ci
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ci}
subjects:
  - {kind: ServiceAccount, name: ci}
