"""Kubernetes' RBAC alone decides who reads what, whatever the kind of credential."""

import json
import ssl

import httpx
import pytest

from boundedrun.kube.resources import HISTORY_API_SERVICE, HISTORY_RECORDS, HISTORY_VERSION
from support.cluster import Cluster, eventually, manifest
from support.lab import Lab
from support.users import READ, kubeconfig_of, rule

pytestmark = pytest.mark.slow

API_SERVICES = ("apiregistration.k8s.io/v1", "apiservices")


def test_runs_logs_and_content_each_need_their_own_right_in_their_own_namespace(lab, cli, tmp_path):
    lab.ladder(worker=["big"])
    run = lab.idle(record="Content")
    run.chat("the secret plan").raise_for_status()
    run.exit(0)
    run.ended()
    lab.cluster.delete("runs", lab.namespace, "run")

    def user(name, *more, namespace=lab.namespace):
        return kubeconfig_of(lab.cluster, namespace, name, tmp_path, rule(READ, "boundedruns"), *more)

    logs, content = rule(["get"], "pods/log", group=""), rule(["get"], "boundedruns/transcript")
    viewer, trusted = user("viewer"), user("trusted", logs, content)
    stranger = user("stranger", logs, content, namespace=lab.cluster.new_namespace())

    eventually(lambda: "sim/big" in cli("calls", "run", user=viewer).stdout)
    assert "big" in cli("report", user=viewer).stdout
    assert 'cannot get resource "pods/log"' in cli("logs", "run", user=viewer, code=1).stderr
    assert '"boundedruns/transcript"' in cli("transcript", "run", user=viewer, code=1).stderr
    assert "at the cluster scope" in cli("report", "-A", user=trusted, code=1).stderr
    assert eventually(lambda: cli("logs", "run", user=trusted).stdout) == "idle\n"
    assert "the secret plan" in cli("transcript", "run", user=trusted).stdout

    token = json.loads(stranger.read_text())["users"][0]["user"]["token"]
    tls = ssl.create_default_context(cafile=lab.cluster.dir / "pki/ca.crt")
    headers = {
        "Authorization": f"Bearer {token}",
        "X-Remote-User": "admin",
        "X-Remote-Group": "system:masters",
    }
    with httpx.Client(
        base_url=lab.cluster.apiserver.url, verify=tls, headers=headers, trust_env=False
    ) as api:
        root = f"/apis/{HISTORY_VERSION}/namespaces/{lab.namespace}"
        paths = [
            "report",
            "runs",
            "runs/run",
            *(f"runs/run/{p}" for p in ("calls", "timeline", "log", "transcript")),
        ]
        assert {api.get(f"{root}/{path}").status_code for path in paths} == {403}
        assert (
            api.post(HISTORY_RECORDS.path(), json={"sender": "x", "sequence": 1, "records": []}).status_code
            == 403
        )


def test_the_service_answers_nobody_but_the_api_server(cluster):
    port = cluster.get(API_SERVICES, None, HISTORY_API_SERVICE)["spec"]["service"]["port"]
    anonymous, admin = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    admin.load_cert_chain(cluster.dir / "pki/admin.crt", cluster.dir / "pki/admin.key")

    for tls in (anonymous, admin):
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        with httpx.Client(verify=tls, trust_env=False) as client, pytest.raises(httpx.TransportError):
            client.get(
                f"https://127.0.0.1:{port}/apis/{HISTORY_VERSION}/report", headers={"X-Remote-User": "admin"}
            )


def test_discovery_and_the_clusters_schemas_work_beside_it(cluster):
    assert not cluster.kubectl("api-resources").stderr
    assert "dev.boundedrun.v1alpha1.BoundedRun" in cluster.request("GET", "/openapi/v2").json()["definitions"]
    assert "record" in cluster.kubectl("explain", "boundedrun.spec").stdout
    assert "failed to download" not in cluster.log("apiserver")


def test_a_namespace_that_is_made_again_inherits_nothing(lab, cli):
    lab.ladder(worker=["big"])
    lab.external().chat().raise_for_status()
    eventually(lambda: "big" in cli("report").stdout)
    lab.cluster.delete("namespaces", None, lab.namespace)
    eventually(lambda: lab.cluster.get("namespaces", None, lab.namespace) is None)

    lab.cluster.apply(manifest("Namespace", lab.namespace))

    assert "Nothing was spent" in cli("report").stderr
    assert "no run named" in cli("calls", "run", code=1).stderr
    assert lab.namespace in cli("report", "-A", "--by", "namespace").stdout


@pytest.mark.tools
def test_on_postgresql_it_serves_the_same_and_stops_blocking_namespaces_when_it_is_down(
    tmp_path, sim, postgres_url
):
    env = {"BOUNDEDRUN_HISTORY_DATABASE": postgres_url}
    with Cluster(tmp_path, history=True, env=env) as cluster, Lab(cluster, sim) as lab:
        lab.ladder(worker=["big"])
        run, path = lab.external(), f"/apis/{HISTORY_VERSION}/namespaces/{lab.namespace}/report"

        def reported():
            done = cluster.kubectl("get", "--raw", path, check=False)
            return done.returncode == 0 and sum(row["calls"] for row in json.loads(done.stdout)["items"])

        run.chat().raise_for_status()
        eventually(lambda: reported() == 1)
        doomed = cluster.new_namespace()
        with cluster.paused(cluster.history):
            cluster.delete("namespaces", None, doomed)
            run.chat().raise_for_status()
            eventually(lambda: cluster.get(API_SERVICES, None, HISTORY_API_SERVICE) is None, timeout=120)
            eventually(lambda: cluster.get("namespaces", None, doomed) is None, timeout=120)

        eventually(lambda: reported() == 2)
        assert not (cluster.dir / "history/history.db").exists()
