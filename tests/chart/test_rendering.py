"""What the chart renders, and what it refuses. tests/node installs it."""

import json
import subprocess
import tomllib

import pytest
import yaml

from support.paths import CHART, ROOT, tool

pytestmark = pytest.mark.tools

POD = {
    "env": [{"name": "HTTPS_PROXY", "value": "http://proxy.invalid:3128"}],
    "serviceAccount": {"annotations": {"eks.amazonaws.com/role-arn": "arn:aws:iam::000000000000:role/r"}},
    "extraVolumes": [{"name": "google", "configMap": {"name": "google"}}],
    "extraVolumeMounts": [{"name": "google", "mountPath": "/etc/google"}],
    "podLabels": {"team": "true", "app.kubernetes.io/component": "other"},
    "podAnnotations": {"note": "a: b\n- c"},
    "priorityClassName": "system-cluster-critical",
    "nodeSelector": {"pool": "1"},
    "tolerations": [{"operator": "Exists"}],
    "topologySpreadConstraints": [
        {"topologyKey": "rack", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {}}
    ],
}
EVERYTHING = {
    "image": {"digest": "sha256:" + "0" * 64, "pullSecrets": [{"name": "pull"}]},
    "commonLabels": {"owner": "1"},
    "operator": POD,
    "gateway": POD | {"tls": {"secretName": "tls"}},
    "history": {key: POD[key] for key in POD if key != "topologySpreadConstraints"},
    "networkPolicy": {
        "metricsFrom": [{"podSelector": {}}],
        "runPods": {"namespaces": ["default"], "extraEgress": [{"ports": [{"port": 22}]}]},
    },
}


def template(values, release="boundedrun", namespace="boundedrun-system"):
    command = [tool("helm"), "template", release, CHART, "--namespace", namespace, "--values", "-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def render(values=None, **names):
    done = template(values or {}, **names)
    assert done.returncode == 0, done.stderr
    return {
        (each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(done.stdout) if each
    }


def pod_of(objects, component):
    return objects["Deployment", f"boundedrun-{component}"]["spec"]["template"]


def variables(pod):
    return {each["name"]: each.get("value") for each in pod["spec"]["containers"][0]["env"]}


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_the_api_server_takes_it_at_the_restricted_level_under_the_longest_name(cluster, namespace, values):
    cluster.kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted")
    objects = render(values | {"crds": {"install": False}}, release="r" * 53, namespace=namespace)
    text = yaml.safe_dump_all(objects.values())
    cluster.kubectl("create", "--dry-run=server", "--warnings-as-errors", "--filename=-", input=text)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"gatway": {}}, "gatway"),
        ({"gateway": {"replicaCount": 3}}, "replicaCount"),
        ({"gateway": {"drainSeconds": "10m"}}, "drainSeconds"),
        ({"gateway": {"tls": {"caKey": "tls.key"}}}, "caKey"),
        ({"operator": {"env": [{"name": "A", "value": 1}]}}, "env"),
        ({"history": {"retention": "0d"}}, "retention"),
        ({"image": {"tag": 1.10}}, "tag"),
        ({"networkPolicy": {"runPods": {"dns": []}}}, "dns"),
        ({"monitoring": {"serviceMonitor": {"enable": True}}}, "enable"),
    ],
)
def test_a_wrong_value_is_refused_by_name(values, cause):
    done = template(values)
    assert done.returncode and "schema" in done.stderr and cause in done.stderr


def test_the_crds_are_the_generated_ones_and_are_kept():
    objects = render()
    for crd in (yaml.safe_load(path.read_text()) for path in sorted(ROOT.glob("crds/*.yaml"))):
        rendered = objects.pop(("CustomResourceDefinition", crd["metadata"]["name"]))
        assert rendered["spec"] == crd["spec"]
        assert rendered["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    assert "CustomResourceDefinition" not in {kind for kind, _ in objects}


def test_a_replica_is_not_killed_before_its_drain_is_over():
    pod = pod_of(render({"gateway": {"lingerSeconds": 20, "drainSeconds": 3600}}), "gateway")
    env = variables(pod)
    assert (env["BOUNDEDRUN_LINGER_SECONDS"], env["BOUNDEDRUN_DRAIN_SECONDS"]) == ("20", "3600")
    assert pod["spec"]["terminationGracePeriodSeconds"] > 3620


@pytest.mark.parametrize("limits", [{"memory": "2Gi"}, {"memory": None}, None])
def test_the_gateway_is_told_its_memory_limit_if_it_has_one(limits):
    pod = pod_of(render({"gateway": {"resources": {"limits": limits}}}), "gateway")
    assert ("BOUNDEDRUN_MEMORY_LIMIT" in variables(pod)) == bool(limits and limits["memory"])


def test_an_uninstall_leaves_only_the_crds_the_history_and_the_gateways_rights():
    kept = {key for key, each in render().items() if "helm.sh/resource-policy" in str(each["metadata"])}
    kinds = ["ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"]
    assert {key for key in kept if key[0] != "CustomResourceDefinition"} == {
        ("PersistentVolumeClaim", "boundedrun-history"),
        *((kind, "boundedrun-gateway") for kind in kinds),
    }


def test_the_history_is_on_a_volume_unless_it_has_a_database_or_is_off():
    assert ("PersistentVolumeClaim", "boundedrun-history") in render()
    with_database = render({"history": {"database": {"secretName": "pg"}}})
    without = render({"history": {"enabled": False}})
    url = pod_of(with_database, "history")["spec"]["containers"][0]["env"][-1]

    assert url["valueFrom"] == {"secretKeyRef": {"name": "pg", "key": "url"}}
    assert "PersistentVolumeClaim" not in {kind for kind, _ in with_database}
    assert [name for _, name in without if "history" in name] == []
    assert variables(pod_of(with_database, "gateway"))["BOUNDEDRUN_HISTORY"] == "true"
    assert variables(pod_of(without, "gateway"))["BOUNDEDRUN_HISTORY"] == "false"


def test_users_may_reach_the_gateways_service_alone_through_the_api_server():
    objects = render({"gateway": {"tls": {"secretName": "tls"}, "externalURL": "https://gateway.example"}})
    service, role = objects["Service", "boundedrun-gateway"], objects["Role", "boundedrun-gateway-proxy"]
    assert service["metadata"]["annotations"] == {"boundedrun.dev/external-url": "https://gateway.example"}
    names = [name for rule in role["rules"] for name in rule["resourceNames"]]
    assert names == ["boundedrun-gateway", f"https:boundedrun-gateway:{service['spec']['ports'][0]['name']}"]
    assert ("Role", "boundedrun-gateway-proxy") not in render({"rbac": {"gatewayProxy": []}})


def test_a_pod_keeps_to_one_replica():
    assert render()["Service", "boundedrun-gateway"]["spec"]["sessionAffinity"] == "ClientIP"


def test_with_tls_the_operator_gets_the_ca_and_not_the_key():
    pod = pod_of(render(EVERYTHING), "operator")
    assert variables(pod)["BOUNDEDRUN_GATEWAY_URL"] == "https://boundedrun-gateway.boundedrun-system.svc"
    assert [item["key"] for item in pod["spec"]["volumes"][0]["secret"]["items"]] == ["ca.crt"]


@pytest.mark.parametrize("component", ["operator", "gateway"])
@pytest.mark.parametrize("tls", ["", "tls"])
def test_a_clouds_identity_reaches_the_account_and_the_pod(component, tls):
    objects = render({"operator": POD, "gateway": POD | {"tls": {"secretName": tls}}})
    pod, account = pod_of(objects, component), objects["ServiceAccount", f"boundedrun-{component}"]
    annotations = account["metadata"]["annotations"]
    assert POD["serviceAccount"]["annotations"].items() <= annotations.items()
    assert ("helm.sh/resource-policy" in annotations) == (component == "gateway")
    assert "role-arn" not in str(objects["Role", f"boundedrun-{component}"])
    assert pod["spec"]["volumes"][bool(tls) :] == POD["extraVolumes"]
    assert pod["spec"]["containers"][0]["volumeMounts"][bool(tls) :] == POD["extraVolumeMounts"]
    assert pod["metadata"]["annotations"].keys() == {"note", "checksum/service-account"}


def test_run_pods_may_reach_only_dns_and_the_gateways_own_port():
    objects = render({"networkPolicy": {"runPods": {"namespaces": ["team"]}}})
    policy, gateway = objects["NetworkPolicy", "boundedrun-run-pods"], pod_of(objects, "gateway")
    dns, calls = policy["spec"]["egress"]
    ports = {port["name"]: port["containerPort"] for port in gateway["spec"]["containers"][0]["ports"]}
    assert policy["metadata"]["namespace"] == "team"
    assert {port["port"] for port in dns["ports"]} == {53} and dns["to"]
    assert calls["ports"] == [{"port": ports["gateway"]}]
    [peer] = calls["to"]
    assert peer["podSelector"]["matchLabels"].items() <= gateway["metadata"]["labels"].items()


def test_the_chart_and_the_package_have_one_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert (chart["version"], chart["appVersion"]) == (version, version)


@pytest.mark.parametrize(
    "command", [["helm", "lint", "--strict", CHART], ["actionlint"]], ids=["chart", "workflows"]
)
def test_the_linters_pass(command):
    done = subprocess.run([tool(command[0]), *command[1:]], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
