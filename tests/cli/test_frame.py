"""What every verb shares: options, help, completion, and errors of one line."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from boundedrun.cli import VERBS

EVERY_VERB = [[verb] for section in VERBS.values() for verb in section]
EVERY_VERB += [["ladder", verb] for verb in ("status", "probe", "import")]
DRY_RUN = ("run", "--dry-run", "--image", "agent:1")


@pytest.mark.parametrize("verb", EVERY_VERB, ids=" ".join)
def test_each_verb_has_help(cli, verb):
    assert cli(*verb, "-h").stdout.startswith(f"Usage: boundedrun {' '.join(verb)} ")


def test_help_loads_no_verb_and_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "boundedrun", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "click" in loaded
    assert not loaded & {"rich", "pydantic", "yaml", "kubernetes", "asyncio"}


@pytest.mark.parametrize("before", [["-n", "team"], ["-nteam"], ["--namespace=team", "-o", "yaml"]])
def test_kubectls_options_may_come_before_the_verb(cli, before):
    assert yaml.safe_load(cli(*before, *DRY_RUN, "--cost", 1).stdout)["metadata"]["namespace"] == "team"


def test_verbs_and_options_are_completed(cli):
    def completions(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return (
            cli(env={"_BOUNDEDRUN_COMPLETE": "bash_complete", **words}).stdout.replace("plain,", "").split()
        )

    assert completions("boundedrun st") == ["status", "stop"]
    assert completions("boundedrun -n team ladder p") == ["probe"]
    assert completions("boundedrun extend x --to") == ["--tokens"]
    assert completions("boundedrun status ") == []  # no cluster, and no noise
    assert "_BOUNDEDRUN_COMPLETE=zsh_complete" in cli("completion", "zsh").stdout


def test_kubectl_completes_the_plugin(cluster):
    env = cluster.env | {"PATH": f"{Path(sys.executable).parent}:{cluster.env['PATH']}"}

    done = subprocess.run(
        ["kubectl", "__complete", "boundedrun", "st"], env=env, capture_output=True, text=True
    )

    assert done.stdout.split() == ["status", "stop", ":4"]


def test_the_cost_is_enough_for_a_valid_manifest(cli):
    text = cli(*DRY_RUN, "--cost", 5, "--", "sh", "-c", "echo $$ $(date) $HOME", "--help", "y").stdout
    spec = yaml.safe_load(text)["spec"]
    assert spec["budget"] == {"costUSD": 5, "tokens": "5000M", "wallTime": "1h", "attempts": 3}
    assert spec["template"]["spec"]["containers"][0]["command"] == [
        "sh",
        "-c",
        "echo $$$ $$(date) $HOME",
        "--help",
        "y",
    ]
    cli("validate", "-", stdin=text)


def test_an_alias_brings_its_role(cli):
    text = cli(*DRY_RUN, "--cost", 1, "--role", "builder", "--alias", "fixed-1=grader").stdout
    spec = yaml.safe_load(text)["spec"]
    assert (spec["roles"], spec["aliases"]) == (["builder", "grader"], {"fixed-1": "grader"})


def test_given_ceilings_are_declared_exactly(cli):
    flags = ("--cost", "$0.07", "--tokens", "1234567", "--time", "90m", "--attempts", 1, "--calls", 0)
    assert yaml.safe_load(cli(*DRY_RUN, *flags).stdout)["spec"]["budget"] == {
        "costUSD": 0.07,
        "tokens": 1234567,
        "wallTime": "1h30m",
        "attempts": 1,
        "calls": 0,
    }


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["stauts"], "Did you mean 'status'?"),
        (["get", "runs"], "Did you mean 'list'?"),
        (["ladder", "list"], "Did you mean 'status'?"),
        (["edit", "a"], "Use `kubectl edit`"),
        (["version"], "boundedrun --version"),
        (["ladder", "probe", "--local"], "-f FILE"),
        (["extend", "a", "--attempts", "-1"], "not a whole number"),
        (["status", "caf\udce9"], "not UTF-8"),
        (["status"], "Missing argument 'NAME'"),
        (["extend", "a"], "Say how much"),
        (["extend", "a", "--cost", "-1"], "not a number of dollars"),
        (["extend", "a", "--cost", "2,50"], "not a number of dollars"),
        (["extend", "a", "--time", "30"], "not a duration"),
        (["wait", "a", "--timeout", "soon"], "not a duration"),
        ([*DRY_RUN], "A run needs a budget"),
        ([*DRY_RUN, "--cost", "0"], "Add --tokens"),
        ([*DRY_RUN, "--cost", "1", "python", "agent.py"], "goes after --"),
        ([*DRY_RUN, "--cost", "1", "claude", "-p", "hi"], "goes after --"),
        ([*DRY_RUN, "--cost", "1", "Fix_It"], "metadata.name must be lowercase"),
        ([*DRY_RUN, "--cost", "1", "--attempts", "0"], "attempts must be at least 1"),
        (["run", "--cost", "1", "--", "true"], "--image"),
        (["run", "--cost", "1", "--local", "--", "true"], "needs a ladder"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_slip_is_one_line_and_exit_code_2(refused, args, cause):
    assert cause in refused(*args, code=2)


def test_no_cluster_is_one_line_with_the_ways_to_get_one(refused):
    assert "`boundedrun dev`, or use --local" in refused("list")
    assert "no local runs" in refused("status", "a", "--local")
