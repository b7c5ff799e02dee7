"""The command line, called in this process: a process for each call would take most of the tests' time."""

import json
import os
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner

from boundedrun.cli import main
from support.cluster import eventually, is_alive, manifest
from support.lab import Run


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs in an empty folder, with no cluster. Checks the exit code, and lets a traceback fail the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)

    def call(*args, code=0, stdin=None, env=None):
        result = CliRunner().invoke(main, [*map(str, args)], input=stdin, env=env, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return call


@pytest.fixture
def refused(cli):
    """The one line of a command that fails."""

    def call(*args, code=1, **options):
        result = cli(*args, code=code, **options)
        assert not result.stdout
        [line] = result.stderr.splitlines()
        return line

    return call


@pytest.fixture
def ladder_file(cli, sim):
    """A ladder whose top rung does not exist, with its key in the Secret of the same name."""
    sim.model("big", input_usd_per_million=0, output_usd_per_million=500)  # a cent a call

    def write(name):
        price = {"inputUSDPerMillion": 0, "outputUSDPerMillion": 500}
        provider = {
            "name": "cloud",
            "type": "compatible",
            "baseURL": f"{sim.url}/v1",
            "apiKeySecretRef": {"name": name, "key": "api-key"},
            "limits": {"requestsPerMinute": 6000, "concurrentRequests": 10},
        }
        rungs = [{"provider": "cloud", "model": model, "price": price} for model in ("retired", "big")]
        spec = {"providers": [provider], "roles": {"writer": rungs}}
        ladder = manifest("FleetLadder", name, "boundedrun.dev/v1alpha1", spec=spec)
        Path("ladder.yaml").write_text(json.dumps(ladder))
        return ladder

    return write


@pytest.fixture
def connected(cli, cluster, namespace, monkeypatch):
    """Points the command line at the cluster, with the test's namespace as its context's."""
    config = json.loads(cluster.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = namespace
    Path("kubeconfig").write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", str(Path("kubeconfig").absolute()))


@pytest.fixture
def served(connected, cluster, namespace, sim, ladder_file):
    """The name of that ladder, applied to the cluster."""
    cluster.apply(
        manifest("Secret", namespace, stringData={"api-key": sim.key}), namespace="boundedrun-system"
    )
    cluster.apply(ladder_file(namespace))
    yield namespace
    cluster.delete("ladders", None, namespace)
    cluster.delete("secrets", "boundedrun-system", namespace)


@pytest.fixture
def lab(lab, connected):
    """The command line is pointed at the lab's namespace."""
    config = json.loads(Path("kubeconfig").read_text())
    config["contexts"][0]["context"]["namespace"] = lab.namespace
    Path("kubeconfig").write_text(json.dumps(config))
    return lab


@pytest.fixture
def shut_down(ladder_file, sim, tmp_path, monkeypatch):
    """Ends the local cluster now, as it would end by itself a little later."""
    ladder_file("default")
    monkeypatch.setenv("MY_KEY", sim.key)

    def end():
        for description in tmp_path.glob("state/*/cluster/dev.json"):
            keeper = json.loads(description.read_text())["pid"]
            os.kill(keeper, signal.SIGTERM)
            eventually(lambda keeper=keeper: not is_alive(keeper))

    yield end
    end()


@pytest.fixture
def wrap(lab):
    """The words of a `wrap` that makes the run `run`."""
    lab.ladder(worker=["big"])
    return ("wrap", "run", "--ladder", lab.ladder_name, "--cost", "5")


@pytest.fixture
def wrapped(lab):
    """The run that `wrap` makes."""
    return Run(lab, "run")
