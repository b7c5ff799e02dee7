"""`--local` needs no cluster, keeps keys from the agent, and can be picked up later."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import rattler

from support.cluster import eventually

AGENT = Path(__file__).with_name("agent.py")
RUN = ("run", "--local", "-f", "ladder.yaml", "--key", "cloud=MY_KEY")


@pytest.mark.slow
def test_a_run_outlives_its_cluster_and_ctrl_c(cli, shut_down, sim, monkeypatch):
    script = f'env > seen.txt; exec "{sys.executable}" "{AGENT}" 500 0.05'
    first = cli(*RUN, "book", "--cost", 0.02, "--", "sh", "-c", script, code=3)
    assert "boundedrun extend book --cost 0.02 --local" in first.stderr
    assert "BOUNDEDRUN_TOKEN=" in Path("seen.txt").read_text()
    assert sim.key not in Path("seen.txt").read_text()

    shut_down()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    handoff = cli("handoff", "book", "--local").stdout
    assert "- chapter 2" in handoff and "kubectl" not in handoff
    assert handoff.endswith("## Next\n\n```sh\nboundedrun extend book --cost 0.02 --local\n```\n")
    assert "ladder probe -f" in cli("ladder", "status", "--local").stderr
    assert (
        "$MY_KEY is not set"
        in cli("extend", "book", "--cost", 5, "--local", code=1, env={"MY_KEY": None}).stderr
    )

    command = [sys.executable, "-m", "boundedrun", "extend", "book", "--cost", "5", "--local"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as following:
        assert following.stdout.readline() == "wrote chapter 3\n"
        following.send_signal(signal.SIGINT)
        assert "boundedrun resume book --local" in following.communicate()[1]
    assert following.returncode == 130
    run = json.loads(cli("status", "book", "--local", "-o", "json").stdout)
    assert (run["status"]["phase"], run["spec"]["budget"]["costUSD"]) == ("Suspended", 5.02)
    assert run["status"]["spent"]["calls"] == sim.bill().calls
    assert sim.key not in json.dumps(run)

    with subprocess.Popen([*command[:3], "resume", "book", "--local"], stdout=subprocess.PIPE) as following:
        assert following.stdout.readline().startswith(b"wrote chapter")
        following.kill()
    with_no_follower = json.loads(
        next(Path(os.environ["XDG_STATE_HOME"]).glob("*/cluster/dev.json")).read_text()
    )
    get = [
        with_no_follower["kubectl"],
        "--kubeconfig",
        with_no_follower["kubeconfig"],
        "--cache-dir=.",
        "get",
        "br,fl",
    ]
    eventually(
        lambda: re.fullmatch(r"NAME.*\n\S*book +Suspended.*\n", subprocess.check_output(get, text=True))
    )


def test_a_slip_is_caught_before_a_cluster_starts(refused, shut_down, sim, tmp_path):
    run = (*RUN, "--cost", 1)
    assert "No program 'cluade'" in refused(*run, "--", "cluade")
    assert "way round its budget" in refused(*run, "-e", "MY_KEY", "--", "true", code=2)
    assert "$MY_KEY is not set" in refused(*run, "--", "true", env={"MY_KEY": None})
    assert "--key cloud=VARIABLE" in refused(
        *RUN[:4], "--cost", 1, "--", "true", env={"OPENAI_API_KEY": sim.key}
    )
    assert not (tmp_path / "state").exists()


def test_a_platform_that_conda_forge_has_no_programs_for_is_told_what_to_do(
    refused, shut_down, tmp_path, monkeypatch
):
    (tmp_path / "channel/noarch").mkdir(parents=True)
    (tmp_path / "channel/noarch/repodata.json").write_text('{"packages": {}}')
    solve = rattler.solve
    monkeypatch.setattr(
        rattler, "solve", lambda _, *a, **k: solve([(tmp_path / "channel").as_uri()], *a, **k)
    )
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for verb in ("run", "wrap"):
        line = refused(verb, *RUN[1:], "--cost", 1, "--", "true")
        assert "conda-forge has no Kubernetes" in line and "such as kind" in line


@pytest.mark.slow
def test_a_renamed_ladder_file_does_not_reset_the_days_quota(cli, shut_down, sim):
    ladder = json.loads(Path("ladder.yaml").read_text())
    ladder["spec"]["quota"] = {"costUSDPerDay": 0.03}
    Path("ladder.yaml").write_text(json.dumps(ladder))
    cli(*RUN, "first", "--cost", 0.02, "--", sys.executable, AGENT, 500, 0, code=3)
    assert sim.bill().calls == 2

    Path("elsewhere").mkdir()
    Path("ladder.yaml").rename("elsewhere/renamed.yaml")
    again = [word.replace("ladder.yaml", "elsewhere/renamed.yaml") for word in RUN]
    command = [sys.executable, "-m", "boundedrun", *again, "second", "--cost", "0.02", "--", "touch", "began"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as second:
        assert "$0.01 is left" in next(line for line in second.stderr if "quota" in line)
        second.kill()
    assert not Path("began").exists()


@pytest.mark.slow
def test_a_local_run_can_have_children(cli, shut_down):
    child = 'echo "did $TASK" >"$BOUNDEDRUN_RESULT"'
    parent = f'"{sys.executable}" -m boundedrun run --cost 0.5 -e TASK=sums'
    script = f'if [ -n "$BOUNDEDRUN_CHILD" ]; then {child}; else {parent}; fi'

    done = cli(*RUN, "tree", "--cost", 1, "--children", 1, "--child-env", "TASK", "--", "sh", "-c", script)

    assert "did sums" in done.stdout and "└─ child-" in cli("status", "tree", "--local").stdout
