"""The operator and pods die at seeded moments."""

import contextlib
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cluster import eventually, pod_pid
from support.lab import agent

pytestmark = pytest.mark.slow


def test_killing_the_operator_at_any_step_gives_no_second_pod_and_loses_no_checkpoint(lab, tmp_path):
    """Runs are applied and extended all along, so each kill finds some at every step of their lives."""
    chance, runs = random.Random(7), []
    lab.ladder(worker=["big"])
    for number in range(18):
        command = agent("ledgered", tmp_path / f"run-{number}", 4)
        runs.append(
            lab.run(command, f"run-{number}", calls=2, verify={"command": ["true"]}, gracePeriod="5s")
        )
        for run in runs:
            if run.status.get("phase") == "Exhausted":
                run.patch(budget={"calls": 100})
        if number % 2:
            time.sleep(chance.choice([0, 0.01, 0.02, 0.04, 0.3]))
            lab.cluster.kill(lab.cluster.operator)
            eventually(lambda: lab.cluster.metrics().total("boundedrun_runs"))

    for run in runs:
        run.patch(budget={"calls": 100})
    for run in runs:
        status = run.wait(phase="Succeeded", timeout=120)
        assert_sound(tmp_path / run.name, steps=4)
        assert (
            status["spent"]["attempts"] <= 1
            and len(run.pods()) == len(run.jobs()) == status["start"]["number"]
        )
    assert lab.sim.bill().calls == 4 * len(runs)


@pytest.mark.long
def test_a_pod_killed_at_twenty_seeded_points_loses_no_checkpoint_and_no_inbox_item(lab, tmp_path):
    chance, inbox = random.Random(11), [{"id": f"item-{n}", "text": "work"} for n in range(30)]
    runs = [
        lab.run(agent("ledgered", tmp_path / f"run-{n}", 60), f"run-{n}", roles=[], tokens=0, inbox=inbox)
        for n in range(10)
    ]

    def kill(run, start):
        diary = tmp_path / run.name
        eventually(lambda: diary.exists() and diary.read_text().count("resumed") == start)
        time.sleep(chance.uniform(0, 0.15))
        with contextlib.suppress(ProcessLookupError):
            os.kill(pod_pid(run.pods()[start - 1]), signal.SIGKILL)

    with ThreadPoolExecutor(len(runs)) as pool:
        list(pool.map(lambda run: [kill(run, start) for start in (1, 2)], runs))

    for run in runs:
        status = run.wait(phase="Succeeded", timeout=120)
        lines = assert_sound(tmp_path / run.name, steps=60)
        handled = [what for word, what in lines if word == "handled"]
        assert list(dict.fromkeys(handled)) == status["acknowledged"] == [item["id"] for item in inbox]
        assert status["spent"]["attempts"] == 2


def assert_sound(diary, steps):
    """By the agent's own diary: it was never twice alive, and never resumed from before what it had saved."""
    lines, saved = [line.split() for line in diary.read_text().splitlines()], 0
    for word, what in lines:
        assert word != "twin"
        assert word != "resumed" or int(what) >= saved
        saved = int(what) if word in ("saved", "resumed") else saved
    assert saved == steps
    return lines
