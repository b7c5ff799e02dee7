"""One line runs a real agent in the current folder, and another extends it."""

import json
import os
import signal
import subprocess
import sys

import pytest

from clients.subjects import STEPS_FILE, SUBJECTS, steps_finished
from support.cluster import eventually, is_alive, manifest
from support.lab import VERSION
from support.paths import CACHE

pytestmark = pytest.mark.clients


@pytest.fixture
def project(tmp_path):
    (tmp_path / "home").mkdir()
    (folder := tmp_path / "project").mkdir()
    yield folder
    for description in tmp_path.glob("home/**/cluster/dev.json"):
        keeper = json.loads(description.read_text())["pid"]
        os.kill(keeper, signal.SIGTERM)
        eventually(lambda keeper=keeper: not is_alive(keeper))


@pytest.mark.parametrize("name", os.environ.get("AGENTS", "claude-code").split())
def test_a_local_run_needs_only_the_agents_name_and_a_goal(name, project, sim, clients):
    subject, home = SUBJECTS[name], project.with_name("home")
    sim.model(subject.model, reply=lambda _: subject.reply(steps_finished(sim.calls()[-1].body)))
    provider = {"name": "cloud", "type": subject.maker, "apiKeySecretRef": {"name": "cloud", "key": "key"}}
    provider["baseURL"] = sim.url if subject.maker == "gemini" else f"{sim.url}/v1"
    rung = {"provider": "cloud", "model": subject.model}
    rung["price"] = {"inputUSDPerMillion": 3, "outputUSDPerMillion": 15}
    spec = {"providers": [provider], "roles": {"worker": [rung]}}
    (ladder := home / "ladder.yaml").write_text(
        json.dumps(manifest("FleetLadder", "default", VERSION, spec=spec))
    )
    env = os.environ | clients.variables(subject.package)
    env |= {"HOME": str(home), "XDG_CACHE_HOME": str(CACHE), "XDG_STATE_HOME": str(home), "KEY": sim.key}

    def boundedrun(*words, text=""):
        command = [sys.executable, "-m", "boundedrun", *words]
        return subprocess.run(command, cwd=project, env=env, input=text, capture_output=True, text=True)

    line = ["run", "count", "--local", "-f", ladder, "--key", "cloud=KEY", "--cost", "5", "--calls", "2"]
    line += [
        "--agent",
        name,
        "--goal",
        "Count",
        "--verify",
        f"test -s {STEPS_FILE}",
        "-e",
        "npm_config_offline",
    ]
    line += ["--", *(subject.container or {}).get("args", [])]

    piped = boundedrun(*line, text="A log")
    assert piped.returncode == 2 and "does not reach the agent of a preset" in piped.stderr

    first = boundedrun(*line)
    assert first.returncode == 3 and "run commands as you" in first.stderr, first.stdout + first.stderr

    second = boundedrun("extend", "count", "--calls", "20", "--local")
    assert second.returncode == 0, second.stdout + second.stderr
    assert (project / STEPS_FILE).read_text().split() == [str(step) for step in range(subject.steps)]
    assert [file.name for file in project.iterdir()] == [STEPS_FILE]
    assert sim.bill().calls == subject.turns
