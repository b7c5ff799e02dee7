"""What a preset makes of a pod, seen by a stand-in for the agent. tests/clients runs the real ones."""

import os
import re
import subprocess

import pytest

from boundedrun import presets
from boundedrun.core.handoff import briefing
from examples.manifests import finish
from rules.passes import new_run
from support.cluster import ApiError, shell
from support.paths import ROOT

STAND_IN = """#!/bin/sh
echo "arguments: $*"; echo "prompt: $(cat)"; echo "folder: $PWD"; echo "waits: $API_TIMEOUT_MS"
echo "earlier: $(cat "$CLAUDE_CONFIG_DIR/session" 2>/dev/null)"
echo "start $BOUNDEDRUN_ATTEMPT" >"$CLAUDE_CONFIG_DIR/session"
touch made
"""
HOSTILE = "$(touch pwned) `touch pwned` \"'; exit 7"


@pytest.fixture
def start(lab, tmp_path):
    def write(program, text):
        (tmp_path / program).write_text(text)
        (tmp_path / program).chmod(0o755)

    def run(name="run", *, programs=None, command=None, container=None, **spec):
        for program, text in (programs or {"claude": STAND_IN}).items():
            write(program, text)
        env = [{"name": "PATH", "value": f"{tmp_path}:/usr/bin:/bin"}]
        body = lab.manifest(
            command, name, container={"env": env} | (container or {}), agent="claude-code", **spec
        )
        if command is None:
            del body["spec"]["template"]["spec"]["containers"][0]["command"]
        return lab.apply(body)

    lab.ladder(worker=["big"])
    return run


def said(run):
    return dict(re.findall(r"(?m)^(\w+): (.*)", run.logs()))


@pytest.mark.slow
def test_an_image_is_enough_and_a_later_start_finds_the_session(start):
    check = {"command": ["sh", "-c", "test -e made && ! test -e pwned && grep -q 2 .boundedrun/*/session"]}

    run = start(goal=HOSTILE, container={"args": ["--verbose", "two words"]}, verify=check)

    run.wait(phase="Succeeded")
    assert said(run)["earlier"] == "start 1" and said(run)["prompt"] == HOSTILE
    assert re.fullmatch("--print --continue .* --verbose two words", said(run)["arguments"])


@pytest.mark.slow
def test_runs_that_share_a_volume_do_not_share_a_session(start, lab):
    finish(start("first"))
    [claim] = lab.cluster.list("claims", lab.namespace)

    second = start("second", workspace={"claimName": claim["metadata"]["name"]})

    finish(second)
    assert said(second)["earlier"] == ""


@pytest.mark.slow
def test_it_works_and_is_checked_in_the_containers_own_folder(start, tmp_path):
    (project := tmp_path / "project").mkdir()

    run = start(container={"workingDir": str(project)}, verify={"command": ["test", "-e", "made"]})

    run.wait(phase="Succeeded")
    assert [file.name for file in project.iterdir()] == ["made"]


@pytest.mark.slow
def test_a_command_of_ones_own_keeps_the_rest_of_the_preset(start):
    run = start(command=["claude", "mine"], goal="", pause="10h")

    finish(run)
    assert said(run)["arguments"] == "mine" and int(said(run)["waits"]) > 10 * 3600 * 1000


@pytest.mark.slow
def test_an_image_without_the_agent_gets_the_pinned_version(start):
    npm = """#!/bin/sh
    while [ "$1" != --prefix ]; do shift; done
    mkdir "$2/bin"; printf '#!/bin/sh\\necho "installed: %s"' "$3" >"$2/bin/claude"; chmod +x "$2/bin/claude"
    """

    run = start(programs={"npm": npm})

    finish(run)
    assert said(run)["installed"] == presets.load("claude-code").package


@pytest.mark.slow
def test_a_model_of_the_agents_own_choosing_is_served_by_the_main_role(lab):
    lab.ladder(worker=["big"])
    run = lab.idle(agent="claude-code")

    assert run.chat(model="some-small-model").headers["x-boundedrun-model"].endswith("big")


@pytest.mark.slow
def test_mistakes_are_named(start, lab):
    status = start(goal=" ").wait(phase="Exhausted", reason="StartFailed")
    assert "spec.agent needs spec.goal" in status["message"]
    assert "needs a role" in start("mute", roles=[]).wait(phase="Exhausted")["message"]

    with pytest.raises(ApiError, match=r"supported values.*claude-code"):
        lab.run(["true"], "unknown", agent="claude")
    with pytest.raises(ApiError, match=r"spec\.agent.*cannot be changed"):
        lab.cluster.patch("runs", lab.namespace, "run", {"spec": {"agent": "codex"}})


@pytest.mark.parametrize("goal", ["!touch pwned", "/run touch pwned", " /etc/hosts is wrong"])
def test_a_goal_is_never_one_of_the_agents_own_commands(goal):
    prompt = briefing.brief(new_run(agent="aider", goal=goal))

    assert prompt[0].isalpha() and goal in prompt
    assert briefing.brief(new_run(goal=goal)) == f"{goal}\n"


@pytest.mark.parametrize("name", presets.NAMES)
def test_each_preset_is_valid_shell_for_the_version_that_is_tested(name):
    preset = presets.load(name)

    subprocess.run(["sh", "-n", "-c", preset.setup + preset.command], check=True)
    assert preset.package in (ROOT / "tests/clients/install.sh").read_text()


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_git_works_on_a_volume_that_belongs_to_another_user(start):
    clone = shell('git init -q "$BOUNDEDRUN_WORKSPACE"; chown 1234 "$BOUNDEDRUN_WORKSPACE"', "clone")

    run = start(command=["git", "status"], pod={"initContainers": [clone]})

    finish(run)
    assert "nothing to commit" in run.logs()
