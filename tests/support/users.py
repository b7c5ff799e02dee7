"""People with fewer rights than the cluster's administrator."""

import json

from support.cluster import eventually, manifest

RBAC = "rbac.authorization.k8s.io"
READ = ["get", "list", "watch"]


def rule(verbs, *resources, group="boundedrun.dev"):
    return {"apiGroups": [group], "resources": list(resources), "verbs": verbs}


def kubeconfig_of(cluster, namespace, name, folder, *rules):
    """The kubeconfig of a user who has these rights in this namespace, and none elsewhere."""
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
    }
    cluster.apply(
        manifest("ServiceAccount", name),
        manifest("Role", name, f"{RBAC}/v1", rules=list(rules)),
        manifest("RoleBinding", name, f"{RBAC}/v1", **binding),
        namespace=namespace,
    )
    what = {"namespace": namespace, "verb": rules[0]["verbs"][0], "resource": rules[0]["resources"][0]}
    spec = {
        "user": f"system:serviceaccount:{namespace}:{name}",
        "resourceAttributes": what | {"group": rules[0]["apiGroups"][0]},
    }
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    eventually(lambda: cluster.request("POST", reviews, json={"spec": spec}).json()["status"]["allowed"])
    token = cluster.request("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token", json={})
    config = json.loads(cluster.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": token.json()["status"]["token"]}
    config["contexts"][0]["context"]["namespace"] = namespace
    (folder / name).write_text(json.dumps(config))
    return folder / name
