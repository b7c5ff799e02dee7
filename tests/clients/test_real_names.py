"""Real agents, with only the pod's variables to go by, behave as they do on the model behind their role."""

import json

import pytest

from clients.scripts import HAIKU, POPULATIONS, SCRIPTS, Script, call
from examples.manifests import finish, start, workspace
from support.lab import sh

pytestmark = pytest.mark.clients

SONNET = "claude-sonnet-4-5"
MINI = Script(
    steps=[
        [call("bash", command=f"echo {HAIKU} | tee haiku.txt")],
        [call("bash", command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")],
    ],
    answer="",
    results=[],
)
AIDERS_EDIT = f"haiku.txt\n```\n<<<<<<< SEARCH\n=======\n{HAIKU}\n>>>>>>> REPLACE\n```\n"


@pytest.fixture
def finished(lab, clients):
    """Runs an example to its end, on a role whose one rung is `model`."""

    def run_example(name, model, reply, package=None):
        lab.sim.model(model, reply=reply)
        lab.ladder(worker=[model])
        run = start(lab, name, env=clients.variables(package or name))
        finish(run, timeout=240)
        assert run.agrees_with(lab.sim.bill())
        return run

    return run_example


@pytest.mark.parametrize(
    ("model", "limits", "window", "thinking"),
    [
        (SONNET, {}, 200_000, "enabled"),
        ("gpt-5", {}, 272_000, "adaptive"),
        ("qwen3", {"contextWindow": 64_000}, 64_000, "adaptive"),
    ],
)
def test_claude_code_knows_its_window(lab, clients, model, limits, window, thinking):
    lab.ladder(providers=[lab.provider(protocols=["messages"])], worker=[lab.rung(model, **limits)])
    script = f"CLAUDE_CONFIG_DIR=$(mktemp -d) {clients.claude} -p hello --output-format json 2>/dev/null"

    run = lab.run(sh(script))

    finish(run)
    [usage] = json.loads(run.logs())["modelUsage"].values()
    assert usage["contextWindow"] == window
    assert lab.sim.calls()[-1].body["thinking"]["type"] == thinking


def test_codex_works_under_the_real_name(finished):
    run = finished("codex", "gpt-5.4", SCRIPTS["codex"])

    assert "model: gpt-5.4" in run.logs()
    assert (workspace(run) / "haiku.txt").read_text() == f"{HAIKU}\n"


@pytest.mark.parametrize("model", [SONNET, "gpt-5"])
def test_aider_edits_by_diffs(finished, model):
    run = finished("aider", model, lambda _: AIDERS_EDIT, package="aider-chat")

    assert f"{model} with diff edit format" in run.logs()
    assert (workspace(run) / "haiku.txt").read_text() == f"{HAIKU}\n"


@pytest.mark.parametrize(("model", "marks_its_cache"), [(SONNET, True), ("unpriced", False)])
def test_mini_swe_agent_keeps_its_caching_and_needs_no_price(lab, finished, model, marks_its_cache):
    run = finished("mini-swe-agent", model, MINI)

    assert ("cache_control" in str(lab.sim.calls()[0].body)) == marks_its_cache
    assert (workspace(run) / "haiku.txt").read_text() == f"{HAIKU}\n"


def test_crewai_takes_its_model_from_the_variables(finished):
    assert POPULATIONS.answer in finished("crewai", SONNET, POPULATIONS).logs()


@pytest.mark.parametrize(
    ("model", "path"),
    [(SONNET, "/v1/messages"), ("gpt-5", "/v1/responses"), ("qwen3", "/v1/chat/completions")],
)
def test_opencode_needs_no_config(lab, clients, model, path):
    lab.sim.model(model, reply=lambda _: HAIKU)
    lab.ladder(worker=[model])
    offline = "OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1 npm_config_offline=true"

    run = lab.run(
        sh(f"HOME=$(mktemp -d) {offline} {clients.claude.with_name('opencode')} run --title t hello")
    )

    finish(run, timeout=240)
    assert HAIKU in run.logs() and {each.path for each in lab.sim.calls()} == {path}
