"""`delete` removes runs and batches, and what they own."""

import pytest

from support.batches import Batch, named
from support.cluster import eventually, is_alive, pod_pid
from support.lab import IDLE

pytestmark = pytest.mark.slow


def test_a_run_goes_with_its_pod_its_token_and_its_volume(lab, cli, refused):
    lab.ladder(worker=["big"])
    busy, outside, kept = (
        lab.idle("busy", workspace={"size": "1Gi"}),
        lab.external("outside"),
        lab.external("kept"),
    )
    pid = pod_pid(eventually(busy.pods)[0])
    assert "Did you mean 'outside'?" in refused("delete", "busy", "outsde")
    assert "empty" in refused("delete", "", code=2)
    assert "has no template" in refused("logs", "outside")
    assert busy.get()

    assert (
        cli("delete", "busy", "boundedrun/outside").stdout
        == "busy deleted, with its workspace\noutside deleted\n"
    )

    eventually(lambda: not is_alive(pid) and not lab.cluster.list("claims", lab.namespace))
    eventually(lambda: outside.chat().status_code == 401)
    eventually(lambda: len(lab.cluster.list("secrets", lab.namespace)) == 1)
    assert kept.chat().is_success


def test_a_batch_goes_with_its_items_and_leaves_a_run_of_its_name(lab, cli):
    lab.ladder(worker=["big"])
    batch, namesake = Batch.make(lab, named("a", "b"), IDLE, name="both"), lab.external("both")
    eventually(lambda: len(lab.cluster.list("runs", lab.namespace)) > 1)

    assert cli("delete", "batch/both").stdout == "both deleted, with its items\n"

    eventually(lambda: len(lab.cluster.list("runs", lab.namespace)) == 1)
    assert batch.get() is None and namesake.get()
