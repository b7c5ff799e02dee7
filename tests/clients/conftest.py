"""Fixtures for the real programs that install.sh put in place."""

import signal
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
import stamina

from boundedrun.dev.simulator import Simulator
from clients import installed
from clients.trials import Site
from examples.manifests import start, workspace
from support.lab import Lab


@dataclass(frozen=True)
class ModelServer:
    url: str  # without /v1
    model: str = "smol"


@pytest.fixture(scope="session")
def clients():
    return installed.find()


@pytest.fixture(scope="module")
def site(cluster, clients):
    @contextmanager
    def new_lab():
        with Simulator() as sim, Lab(cluster, sim) as lab:
            yield lab

    def restart():
        cluster.kill(cluster.operator)
        for how in (signal.SIGTERM, signal.SIGKILL):
            for number in range(len(cluster.gateways)):
                cluster.kill(cluster.gateways[number], how)

    return Site(new_lab, clients.variables, workspace, restart)


@pytest.fixture
def launch(lab, clients):
    """Starts an example's run, and afterwards checks that its agent called no other host."""
    yield lambda name, env=None, **budget: start(lab, name, env=clients.variables() | (env or {}), **budget)
    assert [request.headers["host"] for request in lab.sim.requests if request.method == "CONNECT"] == []


@pytest.fixture(scope="session")
def ollama(clients, tmp_path_factory):
    home, port = tmp_path_factory.mktemp("ollama"), free_port()
    env = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_MODELS": clients.models, "OLLAMA_NO_CLOUD": "1"}
    with serving([clients.ollama, "serve"], env, home, port) as server:
        yield server


@pytest.fixture(scope="session")
def llama_cpp(clients, tmp_path_factory):
    home, port = tmp_path_factory.mktemp("llama.cpp"), free_port()
    command = [clients.llama_server, "--model", clients.gguf, "--alias", ModelServer.model, "--offline"]
    command += ["--port", str(port), "--ctx-size", "512", "--parallel", "1", "--threads", "1"]
    command += ["--chat-template-file", Path(__file__).with_name("tools.jinja")]
    with serving(command, {"OMP_NUM_THREADS": "1"}, home, port) as server:
        yield server


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def serving(command, env, home, port):
    url = f"http://127.0.0.1:{port}"
    with (
        (home / "server.log").open("wb") as log,
        subprocess.Popen(command, env=env | {"HOME": home}, stdout=log, stderr=log) as process,
    ):
        try:
            for attempt in stamina.retry_context(on=httpx.HTTPError, attempts=None, timeout=60, wait_max=0.2):
                with attempt:
                    httpx.get(f"{url}/v1/models").raise_for_status()
            yield ModelServer(url)
        finally:
            process.terminate()
