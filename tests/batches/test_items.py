"""Where items come from, what they are told, and that none is run twice."""

import pytest

from boundedrun.api.batch import BoundedBatch
from boundedrun.core.batch import item_runs
from support.batches import Batch, named
from support.cluster import ApiError, eventually, manifest
from support.lab import IDLE, sh

pytestmark = pytest.mark.slow


def logging_to(file):
    return sh(f'echo "$BOUNDEDRUN_ITEM" >> {file}')


def put_tasks(lab, name="tasks", **files):
    data = {key.replace("_", "."): text for key, text in files.items()}
    lab.cluster.apply(manifest("ConfigMap", name, data=data), namespace=lab.namespace)


def test_an_item_gets_its_goal_and_its_variables_as_text(lab):
    taken = lab.run(sh("true"), "batch-fix-it", roles=[])
    items = [{"name": "Fix_it", "goal": "Fix it", "env": {"REPO": "$(BOUNDEDRUN_TOKEN) $$ 'x'"}}]
    script = (
        '{ echo "$BOUNDEDRUN_BATCH $BOUNDEDRUN_ITEM $REPO"; cat "$BOUNDEDRUN_BRIEF"; } > "$BOUNDEDRUN_RESULT"'
    )
    batch = Batch.make(lab, items, sh(script), run={"goal": "Be brief."})
    batch.ended("Succeeded")
    run = batch.runs()["Fix_it"]
    assert run["status"]["result"] == "batch Fix_it $(BOUNDEDRUN_TOKEN) $$ 'x'\nBe brief.\n\nFix it\n"
    assert run["spec"]["pause"] == "0s"
    assert run["metadata"]["name"] != taken.name
    fields = {entry["manager"]: entry["fieldsV1"] for entry in batch.get()["metadata"]["managedFields"]}
    assert "f:items" in fields["tests"]["f:spec"]  # Writing status took nothing from the list's owner.

    lab.cluster.delete("batches", lab.namespace, "batch")
    eventually(lambda: not batch.runs())


def test_items_are_added_while_it_runs_and_after_it_has_succeeded(lab, tmp_path):
    batch = Batch.make(lab, None, IDLE, itemsFrom=[{"name": "tasks"}], parallelism=1)
    assert batch.wait(reason="ItemsUnreadable")["phase"] == "Pending"
    put_tasks(lab, b_csv="name;goal\nb;Second\n")
    batch.counted(running=1)
    batch.patch(
        run={"template": Batch.manifest(lab, [], logging_to(tmp_path / "log"))["spec"]["run"]["template"]}
    )
    batch.wait()
    put_tasks(lab, a_yaml="- {name: a, goal: First}", b_csv="name;goal\nb;Second\nc;Third\n")
    batch.item("b").exit(0)
    assert batch.ended("Succeeded")["counts"]["succeeded"] == 3

    batch.patch(items=named("d"))
    assert batch.ended("Succeeded")["counts"]["succeeded"] == 4
    assert (tmp_path / "log").read_text().split() == ["a", "c", "d"]


def test_a_list_that_cannot_be_read_stops_the_batch_and_names_the_line(lab):
    put_tasks(lab, tasks_csv="name,goal\na,Fix it, now\n")
    batch = Batch.make(lab, None, sh("true"), itemsFrom=[{"name": "tasks"}])
    assert batch.wait(phase="Exhausted", reason="ItemsInvalid")["message"].startswith("tasks/tasks.csv:2: ")
    put_tasks(lab, tasks_csv="name,goal\na,Fix it\n")
    batch.patch(items=named("b", "b"))
    assert "the name 'b' is taken" in batch.wait(phase="Exhausted")["message"]
    batch.patch(items=named("b"))
    batch.ended("Succeeded")


def test_deleted_runs_are_not_made_again_even_by_a_new_operator(lab, tmp_path):
    run = {"ttlSecondsAfterSuccess": 0}
    script = sh(f'echo "$BOUNDEDRUN_ITEM" >> {tmp_path}/log; [ "$BOUNDEDRUN_ITEM" != b ]')
    batch = Batch.make(lab, named("a", "b"), script, run=run)
    batch.ended("Exhausted")
    eventually(lambda: list(batch.runs()) == ["b"])
    lab.cluster.delete("runs", lab.namespace, "batch-b")
    batch.counted(succeeded=1, deleted=1)

    lab.cluster.kill(lab.cluster.operator)
    batch.patch(items=named("a", "b", "c"))
    assert batch.counted(succeeded=2, deleted=1)["reason"] == "ItemsExhausted"
    batch.patch(items=named("c", "a"))
    batch.ended("Succeeded")

    lab.cluster.kill(lab.cluster.operator)
    batch.patch(items=named("c", "a", "b"))
    assert batch.counted(succeeded=2, deleted=1)["reason"] == "ItemsExhausted"
    assert sorted((tmp_path / "log").read_text().split()) == ["a", "b", "c"]


def test_items_that_fail_alike_stop_the_batch_until_it_is_mended(lab):
    batch = Batch.make(lab, named(*"abcde"), sh("exit 127"), parallelism=1, stopAfterFailures=2)
    status = batch.ended("Exhausted", reason="ItemsFailingAlike")
    assert "2 items failed alike" in status["message"]
    assert "exit code 127" in batch.event("ItemsFailingAlike")["message"]
    assert sorted(batch.runs()) == ["a", "b"]

    mended = Batch.manifest(lab, [], sh("true"), run={"attempts": 2})["spec"]["run"]
    batch.patch(run=mended, parallelism=5)
    assert batch.ended("Succeeded")["counts"]["succeeded"] == 5


def test_a_run_that_the_api_server_refuses_stops_the_batch(lab):
    batch = Batch.make(lab, named("a"), sh("true"), suspend=True)
    batch.wait(phase="Suspended")
    for name in ("batch-a", batch_name_with_mark(batch, "a")):
        lab.run(sh("true"), name, roles=[], suspend=True)
    batch.patch(suspend=False)
    assert "exists already" in batch.wait(phase="Exhausted", reason="ItemRefused")["message"]


def batch_name_with_mark(batch, item):
    return item_runs.names(BoundedBatch.model_validate(batch.get()), item)[1]


@pytest.mark.parametrize(
    ("items", "fields", "message"),
    [
        (None, {}, "needs items or itemsFrom"),
        (named(*map(str, range(10_001))), {}, "at most 10000 items"),
        (named("a"), {"budget": {"calls": 5}}, "is needed with budget.calls"),
    ],
    ids=["none", "too many", "calls"],
)
def test_admission(lab, items, fields, message):
    with pytest.raises(ApiError, match=f"(?i){message}"):
        Batch.make(lab, items, IDLE, **fields)


def test_one_success_among_the_first_items_lifts_an_early_stop(lab):
    command = ["sh", "-c", f'case "$BOUNDEDRUN_ITEM" in bad) exit 1;; slow) {IDLE[2]};; esac']
    batch = Batch.make(lab, named("slow", "bad", "last"), command, parallelism=2, stopAfterFailures=1)
    assert batch.event("ItemsFailingAlike")["type"] == "Warning"
    assert batch.status["phase"] == "Running" and "last" not in batch.runs()

    batch.item("slow").exit(0)
    assert batch.ended("Exhausted", reason="ItemsExhausted")["counts"]["succeeded"] == 2


def test_a_batch_says_why_its_items_cannot_start(lab):
    batch = Batch.make(lab, named("a"))
    batch.wait(lambda status: "batch-a waits" in status["message"] and lab.ladder_name in status["message"])


def test_a_retried_item_gets_its_mended_variables_and_loses_what_was_taken_out_of_the_spec(lab):
    script = sh('[ "$REPO" = app ]')
    run = {"pod": {"nodeSelector": {"gpu": "none"}}, "queueTimeout": "0.001s"}
    batch = Batch.make(lab, [{"name": "a", "env": {"REPO": "typo"}}], script, run=run)
    batch.ended("Exhausted", itemReasons={"StartFailed": 1})

    batch.patch(run={"template": {"spec": {"nodeSelector": None}}, "queueTimeout": "1h"}, resumes=1)
    batch.ended("Exhausted", itemReasons={"AttemptsExhausted": 1})

    batch.patch(items=[{"name": "a", "env": {"REPO": "app"}}], run={"budget": {"attempts": 2}})
    batch.ended("Succeeded")
