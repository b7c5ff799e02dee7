"""A run's whole life in real pods, as its owner and the person on call see it."""

import pytest

from node.rig import container, script
from support.cluster import eventually
from support.lab import sh

pytestmark = pytest.mark.node

CHECK = """
steps = open("steps.txt").read().split()
assert steps == [str(each) for each in range(len(steps))], "a step was lost or done twice"
print(len(steps), "steps, then", open("result.txt").read())
"""


def test_a_run_steps_down_is_exhausted_alerts_and_succeeds_once_extended(cluster, prometheus, sim, lab):
    processes = cluster.own_processes()
    lab.ladder(worker=["big", "small"])
    eventually(lambda: lab.rung_status("big")["up"])  # The first probe can beat the Service's route.
    checkout = [*sh('mkdir -p /workspace/tests && echo "$0" >/workspace/tests/check.py'), CHECK]
    run = lab.run(
        script("builder"),
        tokens=30_000,
        workspace={"size": "100Mi"},
        verify={"command": ["python", "tests/check.py"], "protect": ["tests"]},
        pod={"initContainers": [container("checkout", checkout)]},
    )
    eventually(lambda: sim.bill("big").calls)
    assert not sim.bill("small").calls

    sim.model("small", output_tokens=1900)
    sim.model("big", fault={"status": 503})
    assert "small" in run.event("SteppedDown")["message"]

    status = run.ended(phase="Exhausted", reason="TokensExhausted")
    assert 20_000 < sim.bill().total_tokens <= 30_000
    assert status["handoff"]["remaining"] == ["the result"]
    [alert] = eventually(lambda: prometheus.firing("BoundedRunExhausted", lab.namespace))
    assert (alert["name"], alert["reason"]) == (run.name, "TokensExhausted")

    sim.model("small", output_tokens=20)
    lab.boundedrun("extend", run.name, "--tokens", "1M")
    run.started(2)
    eventually(lambda: not prometheus.firing("BoundedRunExhausted", lab.namespace))

    lab.ladder(worker=["newer", "small"])
    eventually(lambda: sim.bill("newer").calls)

    sim.rotate_key()
    lab.secret(f"{lab.namespace}-sim", key=sim.key)
    calls = sim.bill("newer").calls
    eventually(lambda: sim.bill("newer").calls > calls + 2)

    lab.boundedrun("send", run.name, "all done")
    status = run.ended(phase="Succeeded")
    assert status["verify"]["output"] == f"{status['checkpoint']['step']} steps, then all done\n"
    assert (status["start"]["number"], status["spent"]["attempts"]) == (2, 0)
    run.agrees_with(sim.bill())
    assert cluster.own_processes() == processes
    assert len(prometheus.series("up == 1")) == len(processes)
