"""The operator follows a ladder that is deleted, or deleted and made again."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cluster import eventually


def test_a_ladder_that_is_made_again_while_the_operator_is_paused_is_probed_afresh(lab):
    small = lab.ladder(worker=["small"])
    again = small | {"metadata": {"name": lab.ladder_name}, "status": None}
    first = lab.ladder(worker=["big"])

    with lab.cluster.paused(lab.cluster.operator):
        lab.cluster.delete("ladders", None, lab.ladder_name)
        lab.cluster.apply(again)

    second = lab.cluster.wait("ladders", None, lab.ladder_name, rungsUp="1/1")
    assert second["metadata"]["uid"] != first["metadata"]["uid"]
    assert [rung["model"] for rung in second["status"]["rungs"]] == ["small"]


def test_a_deleted_ladder_admits_no_more_runs(lab):
    lab.ladder(worker=["big"])

    def is_known():
        return lab.cluster.metrics(lab.cluster.operator.url).named(
            "boundedrun_rung_up", ladder=lab.ladder_name
        )

    assert is_known()
    lab.cluster.delete("ladders", None, lab.ladder_name)
    eventually(lambda: not is_known())

    lab.run(["true"]).wait(phase="Pending", reason="LadderNotFound")


@pytest.mark.slow
def test_a_call_waits_for_a_ladder_that_its_gateway_has_yet_to_hear_of(lab):
    lab.ladder(worker=["big"])
    run = lab.idle()
    lab.cluster.delete("ladders", None, lab.ladder_name)
    eventually(lambda: run.chat().status_code == 503)

    with ThreadPoolExecutor() as pool:
        call = pool.submit(run.chat)
        lab.ladder(worker=["big"], probed=False)

        assert call.result().status_code == 200
