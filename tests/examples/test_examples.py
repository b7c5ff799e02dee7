"""The examples that need no outside agent. The others are in tests/clients."""

import itertools
import shlex

import pytest

from boundedrun.dev.simulator import Fault
from examples.manifests import EXAMPLES, finish, load, start, workspace
from support.paths import ROOT

WRONG = "def seconds(text):\n    return 90\n"
ROTE = "def seconds(text):\n    return {'90s': 90, '1h30m': 5400}[text]\n"
RIGHT = """import re
UNITS = {"s": 1, "m": 60, "h": 3600}
def seconds(text):
    return sum(int(count) * UNITS[unit] for count, unit in re.findall(r"(\\d+)(\\w)", text))
"""
WITH_DAYS = RIGHT.replace("3600", '3600, "d": 86400')


def test_every_manifest_passes_a_strict_dry_run(cluster):
    files = [f"--filename={path}" for path in sorted(EXAMPLES.rglob("*.y*ml"))]

    made = cluster.kubectl("apply", "--dry-run=server", "--validate=strict", "--output=name", *files)

    assert len(made.stdout.splitlines()) >= len(files) and made.stderr == ""


@pytest.fixture
def repair_loop(lab):
    """Makes the ConfigMap with the command that the manifest gives."""
    lines = (EXAMPLES / "repair-loop/run.yaml").read_text().splitlines()
    [command] = [line.partition("kubectl")[2] for line in lines if "kubectl create" in line]
    words = [word.replace("--from-file=", f"--from-file={ROOT}/") for word in shlex.split(command)]
    lab.cluster.kubectl(*words, "--namespace", lab.namespace)

    def launch(drafts, grade, **budget):
        answers = iter(drafts)
        lab.sim.model("big", reply=lambda _: f"Here it is:\n```python\n{next(answers)}```")
        lab.sim.model("judge", reply=lambda turn: grade(turn.user_text))
        lab.ladder(builder=["big"], grader=["big", "judge"])
        return start(lab, "repair-loop", **budget)

    return launch


@pytest.mark.slow
def test_the_repair_loop_satisfies_its_tests_its_grader_and_its_inbox(lab, repair_loop):
    def grade(prompt):
        if ROTE in prompt:
            return "It only knows the tests' answers."
        return "It has no days." if "Read days" in prompt and "86400" not in prompt else "APPROVE"

    run = repair_loop([WRONG, ROTE, RIGHT, WITH_DAYS], grade, calls=6)
    run.patch(inbox=[{"id": "days", "text": "Read days too"}])
    stopped = finish(run, "Exhausted")
    assert (stopped["handoff"]["done"], stopped["handoff"]["remaining"][0]) == (["(goal)"], "days")

    run.patch(budget={"calls": 20})
    status = finish(run.started(2))

    assert (workspace(run) / "durations.py").read_text() == WITH_DAYS
    assert status["checkpoint"]["done"] == ["(goal)", "days"] and status["acknowledged"] == ["days"]
    assert [pod["status"]["phase"] for pod in run.pods("verify")] == ["Succeeded"]
    assert lab.sim.bill("big").calls == 4 and run.agrees_with(lab.sim.bill())


@pytest.mark.slow
def test_the_repair_loop_hands_off_what_it_cannot_mend(lab, repair_loop):
    run = repair_loop(itertools.repeat(WRONG), lambda _: "APPROVE", attempts=1)

    status = finish(run, "Exhausted")

    assert status["reason"] == "AttemptsExhausted"
    assert status["checkpoint"]["unfinishedEpisodes"] == ["(goal)"]
    assert "90 != 5400" in status["handoff"]["blocker"]
    assert lab.sim.bill().calls == 4


def test_the_poller_is_kept_away_from_an_api_that_answers_429(lab):
    [api] = load("poller", "ladder.yaml")["spec"]["providers"]
    lab.sim.key, lab.sim.api.fault = "", Fault(status=429, headers={"Retry-After": "2"})
    lab.ladder(providers=[api | {"baseURL": f"{lab.sim.url}/api"}])

    status = finish(start(lab, "poller", calls=2), "Exhausted")

    first, second = lab.sim.requests
    assert first.path == second.path == "/api/v2/status.json"
    assert second.time - first.time >= 2
    assert status["reason"] == "CallsExhausted" and "budget.calls" in status["handoff"]["blocker"]


@pytest.mark.slow
def test_the_pinned_evaluation_waits_for_its_model(lab):
    def reply(_):
        if len(lab.sim.calls()) == 2:
            big.fault = Fault(status=429, headers={"Retry-After": "0.2"}, times=1)
        return "Ottawa"

    big = lab.sim.model("big", reply=reply)
    lab.ladder(worker=["big", "small"])

    run = start(lab, "pinned-eval")

    finish(run)
    assert run.logs() == "sim/big: 1 of 3\n"
    assert [(call.model, call.status) for call in lab.sim.calls()] == [
        ("big", status) for status in (200, 429, 200, 200)
    ]
    assert run.agrees_with(lab.sim.bill())
