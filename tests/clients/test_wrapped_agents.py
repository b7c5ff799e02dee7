"""Real agents in their full-screen form, under `wrap`, for a user who has settings of their own."""

import json
import sys

import pytest

from boundedrun.dev.simulator import Reply
from support.lab import Run
from support.terminal import Terminal

pytestmark = pytest.mark.clients

CODEX = """
check_for_update_on_startup = false
analytics.enabled = false
features = {{ apps = false, plugins = false, remote_plugin = false, daemon_auto_start = false }}
projects."{folder}".trust_level = "trusted"
"""
GEMINI = {
    "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False},
}
PROMPT = "Say the word"
# A full-screen program draws only the cells that changed, so a longer answer could come in pieces.
ANSWER = "Ж"
COMMANDS = {"claude": [PROMPT], "codex": [PROMPT], "gemini": ["--prompt-interactive", PROMPT]}


@pytest.fixture
def home(tmp_path, monkeypatch, sim):
    folder = tmp_path / "project"
    claude = {"hasCompletedOnboarding": True, "projects": {str(folder): {"hasTrustDialogAccepted": True}}}
    files = {
        ".claude.json": json.dumps(claude),
        ".claude/settings.json": json.dumps(
            {"env": {"ANTHROPIC_BASE_URL": sim.url, "ANTHROPIC_API_KEY": sim.key}}
        ),
        ".codex/config.toml": CODEX.format(folder=folder),
        ".gemini/settings.json": json.dumps(GEMINI),
        "project/README": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(folder)
    return tmp_path


@pytest.mark.parametrize("name", COMMANDS)
def test_it_is_paused_extended_at_the_question_and_answers(name, lab, clients, home):
    lab.sim.model("big", reply=lambda _: Reply(ANSWER))
    lab.ladder(worker=["big"])
    env = clients.variables() | {"HOME": str(home), "KUBECONFIG": str(lab.cluster.kubeconfig)}
    wrap = ["wrap", "run", "-n", lab.namespace, "--ladder", lab.ladder_name, "--cost", 50, "--tokens", 10]
    with Terminal(
        sys.executable, "-m", "boundedrun", *wrap, "--", name, *COMMANDS[name], env=env
    ) as terminal:
        terminal.expect("[y/n/another amount]")
        assert not lab.sim.bill().calls
        terminal.type("5M\n")
        terminal.expect(ANSWER)
        assert terminal.is_raw
        terminal.type_until_exit("\x03")
        assert terminal.exit_code() == 0
    run = Run(lab, "run")
    assert run.status["phase"] == "Succeeded" and run.agrees_with(lab.sim.bill())
