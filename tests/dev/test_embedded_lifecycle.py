"""`boundedrun dev` starts, mends itself, stops and starts again."""

import asyncio
import os
import signal
import socket
import ssl
import stat
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner

from boundedrun.cli import main
from boundedrun.dev import embedded
from boundedrun.dev.errors import DevError
from boundedrun.dev.host.home import claim
from boundedrun.dev.host.processes import launching
from boundedrun.dev.host.supervisor import Program, Supervisor
from support.cluster import Cluster, eventually, is_alive, manifest, pod, pod_pid, shell


def pids(cluster):
    info = cluster.info
    return [each["pid"] for each in (*info.values(), *info["gateways"]) if isinstance(each, dict)]


def start_sleeper(cluster, name):
    cluster.apply(pod(shell("sleep 600"), name=name))
    return pod_pid(cluster.wait("pods", "default", name, phase="Running"))


def assert_disrupted(cluster, name, code):
    status = cluster.wait("pods", "default", name, phase="Failed")["status"]
    assert {"type": "DisruptionTarget", "status": "True"}.items() <= next(
        each for each in status["conditions"] if each["type"] == "DisruptionTarget"
    ).items()
    assert status["containerStatuses"][0]["state"]["terminated"]["exitCode"] == code


@pytest.mark.slow
def test_state_survives_a_stop_and_a_kill_and_no_process_does(tmp_path):
    manifests = tmp_path / 'my "files", all.yaml'
    manifests.write_text("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: kept}\ndata: {a: '${HOME}'}\n")
    with Cluster(tmp_path, gateways=0, operator=False, args=["-f", manifests]) as cluster:
        kept = cluster.get("configmaps", "default", "kept")
        assert kept["data"] == {"a": "${HOME}"}

        children = [*pids(cluster), start_sleeper(cluster, "stopped")]
        assert cluster.stop() == 0
        assert not any(map(is_alive, children))
        assert not (cluster.dir / "dev.json").exists()

        cluster.start()
        children = [*pids(cluster), start_sleeper(cluster, "killed")]
        cluster.stop(signal.SIGKILL)
        eventually(lambda: not any(map(is_alive, children)))

        cluster.start()
        assert cluster.get("configmaps", "default", "kept") == kept
        assert_disrupted(cluster, "stopped", 143)
        assert_disrupted(cluster, "killed", 137)


@pytest.mark.slow
def test_the_operator_a_gateway_and_the_api_server_come_back(tmp_path):
    with Cluster(tmp_path) as cluster:
        sleeper = start_sleeper(cluster, "p")
        before = [cluster.operator, cluster.gateways[0], cluster.apiserver]
        for process in before[:2]:  # first, since the operator ends by itself if the outage below is long
            cluster.kill(process)
        with cluster.paused(cluster.apiserver):
            os.kill(sleeper, signal.SIGTERM)
            eventually(lambda: not is_alive(sleeper))
            os.kill(cluster.apiserver.pid, signal.SIGKILL)
        cluster.wait("pods", "default", "p", phase="Failed")
        start_sleeper(cluster, "next")

        after = [cluster.operator, cluster.gateways[0], cluster.apiserver]
        assert [each.url for each in after] == [each.url for each in before]
        assert {each.pid for each in after}.isdisjoint(each.pid for each in before)

        children = pids(cluster)
        assert cluster.stop(signal.SIGINT) == 0
        assert not any(map(is_alive, children))


@pytest.mark.slow
def test_a_program_can_hold_a_cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the user's own")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "another"))
    options = embedded.Options(
        tmp_path / "state",
        gateways=0,
        operator=False,
        history=False,
        fsync=False,
        pod_env={"GIVEN": "yes"},
        working_dir=tmp_path,
    )
    with embedded.running(options) as cluster:
        cluster.apply(pod(shell("echo $GIVEN $OPENAI_API_KEY $KUBECONFIG >seen")))
        cluster.run_kubectl("wait", "pod/p", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=60s")
        with pytest.raises(DevError, match="colour"):
            cluster.apply(manifest("ConfigMap", "c", colour="red"))
    assert (tmp_path / "seen").read_text() == "yes\n"
    assert not (cluster.dir / "dev.json").exists()


@pytest.mark.slow
def test_the_controller_manager_starts_only_once_the_api_server_is_healthy(tmp_path, monkeypatch):
    """It waits 10 s for that and then exits, which a busy machine can outlast."""
    start, answers = Supervisor.start, []

    async def ask_and_start(supervisor, *programs):
        for program in programs:
            if program.name == "controller-manager":
                kubectl = Path(program.argv[0]).with_name("kubectl")
                ask = [kubectl, "--kubeconfig", tmp_path / "state/kubeconfig", "get", "--raw", "/healthz"]
                answers.append((await asyncio.to_thread(subprocess.run, ask, capture_output=True)).stdout)
        await start(supervisor, *programs)

    monkeypatch.setattr(Supervisor, "start", ask_and_start)
    options = embedded.Options(tmp_path / "state", gateways=0, operator=False, history=False, fsync=False)
    with embedded.running(options):
        assert answers == [b"ok"]


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").touch()
    tmp_path.chmod(0o755)
    with pytest.raises(DevError, match=r"thesis\.tex"), embedded.running(embedded.Options(tmp_path)):
        pass
    assert [each.name for each in tmp_path.iterdir()] == ["thesis.tex"]
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o755


def test_a_missing_manifest_is_named_before_anything_starts(tmp_path):
    result = CliRunner().invoke(main, ["dev", "--dir", str(tmp_path / "state"), "-f", "ladder.yml"])
    assert result.exit_code == 2
    assert "ladder.yml" in result.output
    assert not (tmp_path / "state").exists()


def test_a_second_cluster_in_one_folder_is_refused(cluster):
    before = cluster.info
    command = [sys.executable, "-m", "boundedrun", "dev", "--dir", cluster.dir]
    second = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert second.returncode == 1
    assert "Another cluster is running" in second.stderr
    assert cluster.info == before


def test_the_state_is_private(cluster):
    assert stat.S_IMODE(cluster.dir.stat().st_mode) == 0o700
    assert stat.S_IMODE(cluster.kubeconfig.stat().st_mode) == 0o600


def test_nothing_answers_without_a_certificate(cluster):
    port = cluster.get("nodes", None, "embedded")["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"]
    tls = ssl.create_default_context(cafile=cluster.dir / "pki/ca.crt")
    with httpx.Client(verify=tls, trust_env=False) as stranger:
        assert stranger.get(f"{cluster.apiserver.url}/version").status_code == 401
        for url in (cluster.info["etcd"]["url"], f"https://127.0.0.1:{port}"):
            with pytest.raises((httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError, ssl.SSLError)):
                stranger.get(f"{url}/version")


@pytest.fixture
async def supervisor(tmp_path):
    async with claim(tmp_path) as home, launching(home) as launcher:
        yield Supervisor(home, launcher, on_restart=lambda: None)


async def test_a_program_that_cannot_start_is_reported_with_its_log(supervisor):
    async def never():
        return False

    broken = Program("broken", ["/bin/sh", "-c", "echo no such flag; exit 2"])
    await supervisor.start(broken)
    with pytest.raises(DevError, match=r"(?s)broken ended with exit code 2.*no such flag"):
        await supervisor.until(broken, never)
    await supervisor.stop(broken)


async def test_restarts_back_off(supervisor, caplog):
    broken = Program("broken", ["/bin/sh", "-c", "exit 1"])
    await supervisor.start(broken)
    await asyncio.to_thread(eventually, lambda: len(caplog.records) >= 4)
    await supervisor.stop(broken)
    delays = [record.args[2] for record in caplog.records]
    assert delays[3] > 4 * delays[0]


def test_a_first_start_without_conda_forge_says_so(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        env = {
            "XDG_CACHE_HOME": str(tmp_path / "cache"),
            "HTTPS_PROXY": proxy,
            "NO_PROXY": "",
            "no_proxy": "",
        }
        with pytest.raises(RuntimeError, match="Error: Cannot fetch Kubernetes from conda-forge"):
            Cluster(tmp_path, env=env).start()
