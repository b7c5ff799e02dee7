"""`run --local` takes a run's manifest, and protects paths of the current folder."""

import json
from pathlib import Path

import pytest
import yaml

from support.cluster import manifest
from support.lab import VERSION, sh

RUN = ("run", "--local", "-f", "ladder.yaml", "--key", "cloud=MY_KEY")


def write_run(container, *others, **fields):
    spec = {
        "roles": ["writer"],
        "budget": {"tokens": "1M", "costUSD": 2, "wallTime": "5m", "attempts": 1},
        "template": {"spec": {"containers": [{"name": "agent", "image": "my-agent:1"} | container]}},
    }
    run = manifest("BoundedRun", "nightly", VERSION, spec=spec | fields)
    run["metadata"]["namespace"] = "team-a"
    Path("run.yaml").write_text(yaml.safe_dump_all([run, *others]))


@pytest.mark.slow
def test_a_manifest_runs_in_the_current_folder_with_its_config_and_its_check(cli, shut_down):
    agent = {
        "command": sh('echo "$GREETING $NAME" >out.txt'),
        "envFrom": [{"configMapRef": {"name": "words"}}],
    }
    words = manifest("ConfigMap", "words", data={"GREETING": "hello"})
    write_run(agent, words, verify={"command": sh("grep -q hello out.txt")})
    result = cli(*RUN, "-f", "run.yaml", "--cost", 3, "-e", "NAME=you")
    assert "nightly may spend $3.00, 1M tokens, 5m, 1 attempt." in result.stderr
    assert Path("out.txt").read_text() == "hello you\n"
    assert (
        json.loads(cli("status", "nightly", "--local", "-o", "json").stdout)["status"]["reason"] == "Verified"
    )

    Path("tests").mkdir()
    Path("tests/check.sh").write_text("test -f done")
    guarded = (*RUN, "--cost", 1, "--attempts", 1, "--verify", "sh tests/check.sh", "--protect", "tests")
    cli(*guarded, "honest", "--", "touch", "done")
    Path("done").unlink()
    cheat = cli(*guarded, "cheat", "--", *sh("echo true >tests/check.sh"), code=3)
    assert "protected paths were changed: tests" in cli("handoff", "cheat", "--local").stdout + cheat.stderr

    cli("delete", "honest", "cheat", "--local")
    assert "cheat" not in cli("list", "--local").stdout
    shut_down()
    assert Path("tests/check.sh").exists() and Path("out.txt").exists()


def test_a_volume_of_the_runs_own_stays_apart_and_a_claim_of_the_users_is_the_folder(cli, shut_down):
    def workspace(given):
        write_run({"command": ["true"]}, workspace=given)
        return yaml.safe_load(cli(*RUN, "-f", "run.yaml", "--dry-run").stdout)["spec"]["workspace"]

    assert workspace({"size": "1Gi"}) == {"size": "1Gi"}
    assert workspace({"claimName": "checkout"})["claimName"].startswith("folder-")


def test_a_slip_is_caught_before_a_cluster_starts(refused, shut_down, tmp_path):
    write_run({})
    assert "needs a command" in refused(*RUN, "-f", "run.yaml", code=2)
    assert "needs a ladder" in refused("run", "--local", "-f", "run.yaml", code=2)
    write_run({"command": ["true"]}, roles=["writter"])
    assert "Did you mean 'writer'?" in refused(*RUN, "-f", "run.yaml")
    assert "manifest says what to run" in refused(*RUN, "-f", "run.yaml", "--", "true", code=2)
    write_run({"command": ["true"]}, gaol="Count")
    assert "run.yaml:" in refused(*RUN, "-f", "run.yaml")
    protect = (*RUN, "--cost", 1, "--protect", "test")
    assert "needs --verify" in refused(*protect, "--", "true", code=2)
    assert "no 'test' in" in refused(*protect, "--verify", "true", "--", "true", code=2)
    assert not (tmp_path / "state").exists()
