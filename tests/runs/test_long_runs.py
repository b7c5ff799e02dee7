"""However long a run goes on, its object stays small and its writes stay paced."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from boundedrun import agent
from boundedrun.dev.simulator import Fault
from support.cluster import eventually


@pytest.mark.slow
@pytest.mark.long
def test_ten_thousand_calls_a_thousand_checkpoints_and_two_hundred_steps_down(lab):
    roles = {f"role-{n}": [f"top-{n}", "spare"] for n in range(10)}
    lab.ladder(**roles)
    run = lab.idle(roles=[*roles])

    def checkpoint():
        with agent.Run(run.url(), run.token) as client:
            for step in range(1000):
                done = [f"finished the work of step {each}" for each in range(step)]
                client.checkpoint(step, done=done, state={"notes": "x" * 20_000})

    def call(role):
        top = roles[role][0]
        for _ in range(20):
            lab.sim.model(top, fault=Fault(status=429, headers={"Retry-After": "0.1"}, times=1))
            served = [run.chat(model=role).headers["x-boundedrun-model"] for _ in range(50)]
            assert served[0] == "sim/spare"
            eventually(lambda: run.chat(model=role).headers["x-boundedrun-model"] == f"sim/{top}")

    with ThreadPoolExecutor(12) as pool:
        for job in [pool.submit(checkpoint), *(pool.submit(call, role) for role in roles)]:
            job.result()
    run.patch(budget={"calls": 1}, gracePeriod="0s")

    status = run.ended(phase="Exhausted")
    assert (
        status["spent"]["calls"] == lab.sim.bill().calls >= 10_000
        and status["checkpoint"]["sequence"] == 1000
    )
    size = len(json.dumps(run.get(), separators=(",", ":")))
    print(f"the object is {size} bytes")
    assert size < 256 * 1024


def test_a_tight_loop_of_checkpoints_is_paced(lab):
    run = lab.idle(roles=[], tokens=0)
    began = time.monotonic()

    for step in range(80):
        run.checkpoint(step=step).raise_for_status()

    # A bound from above on writes, which a slow machine only makes easier to keep.
    assert run.status["checkpoint"]["sequence"] <= 40 + 20 * (time.monotonic() - began)
