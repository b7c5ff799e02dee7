"""A pause in real pods: through the Service, past the Job's deadline, and frozen by the sidecar."""

import os
import time

import pytest

from node.rig import IMAGE, inside
from support.cluster import eventually
from support.held_calls import extend, paused
from support.lab import AGENTS, Lab

pytestmark = pytest.mark.node

HOLD_SECONDS = int(os.environ.get("BOUNDEDRUN_TEST_PAUSE_SECONDS", "25"))


def plain(*args):
    return ["python", "-c", (AGENTS / "plain.py").read_text(), *map(str, args)]


@pytest.mark.timeout(HOLD_SECONDS + 240)
def test_scripts_with_short_timeouts_go_on_from_the_call_that_waited(cluster, sim, lab):
    lab.ladder(worker=["big"])
    budget = {"calls": 1, "wallTime": "15s", "pause": "2h"}
    runs = [lab.run(plain(3, manner), manner, **budget) for manner in ("whole", "stream")]
    frozen = [lab.run(plain(3, "deadline", 5), "frozen", freeze=True, **budget)]
    with Lab(cluster, sim) as baseline:
        cluster.namespace(baseline.namespace, "baseline")
        fields = budget | {"ladder": lab.ladder_name, "freeze": True}
        for name, context in (("root", {"runAsUser": 0}), ("image-user", {})):
            main = {"image": IMAGE, "securityContext": context}
            frozen.append(baseline.run(plain(3, "deadline", 5), name, container=main, **fields))

        for run in runs + frozen:
            paused(run)
        for run in frozen:
            eventually(
                lambda run=run: "(stopped)" in inside(run, "sh", "-c", "cat /proc/[0-9]*/status; true")
            )
        time.sleep(HOLD_SECONDS)

        for run in runs + frozen:
            extend(run, calls=3, wallTime="1m")
        for run in runs + frozen:
            status = run.ended()
            assert (status["phase"], status["start"]["number"]) == ("Succeeded", 1), run.name
    assert sim.bill().calls == 15
