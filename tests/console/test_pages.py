"""What the pages say of real runs, and to whom."""

import csv
import io
import json

import pytest

from boundedrun.dev.simulator import Simulator
from support.cluster import Cluster, eventually, manifest
from support.console import console
from support.lab import VERSION, Lab, sh
from support.users import READ, kubeconfig_of, rule

pytestmark = pytest.mark.slow


def test_a_tenant_sees_their_own_namespace_and_nothing_of_another(lab, tmp_path):
    with Simulator() as sim, Lab(lab.cluster, sim) as other:
        only_theirs = {"matchLabels": {"kubernetes.io/metadata.name": other.namespace}}
        other.ladder(worker=["their-model"], spec={"namespaceSelector": only_theirs})
        for owner, name in ((lab, "ours"), (other, "theirs")):
            owner.external(name, goal=f"the goal of {name}", record="Content").chat(f"prompt of {name}")
        quota = manifest("BudgetQuota", "limits", VERSION, spec={"costUSD": {"perDay": 5000}})
        lab.cluster.apply(quota, namespace=lab.namespace)
        rights = rule(READ, "boundedruns", "boundedbatches", "budgetquotas")
        kubeconfig = kubeconfig_of(lab.cluster, lab.namespace, "viewer", tmp_path, rights)
        ours, theirs = f"runs/{lab.namespace}/ours", f"runs/{other.namespace}/theirs"

        with console("ui", "--kubeconfig", kubeconfig) as ui:
            eventually(lambda: "the goal of ours" in ui.read("runs") and "$0.01" in ui.read("spend"))
            eventually(lambda: "of $5,000.00" in ui.read("quotas") and "sim/big" in ui.read("ladders"))
            eventually(lambda: "You may only read this" in ui.read(ours))
            seen = " ".join(map(ui.read, ["", "runs", "batches", "deleted", "spend", "spend.csv", "ladders"]))
            assert "theirs" not in seen and "their-model" not in seen and other.namespace not in seen
            assert "Answered" in ui.read(f"{ours}/calls")
            assert "prompt of ours" not in ui.read(f"{ours}/transcript")
            assert "No permission" in ui.press(f"{ours}/extend", costUSD="1")
            for tab in ("", "/calls", "/logs", "/transcript"):
                assert "You may not see this" in ui.read(theirs + tab, status=403)
            assert "their-model" not in ui.read(f"spend.csv?namespace={other.namespace}", status=403)
    assert lab.cluster.get("runs", lab.namespace, "ours")["spec"]["budget"]["costUSD"] == 1000


def test_the_spend_page_and_its_csv_equal_the_providers_bill(lab, ui):
    for name, team, calls in (("a", "red", 3), ("b", "blue", 2)):
        run = lab.external(name)
        lab.cluster.patch("runs", lab.namespace, name, {"metadata": {"labels": {"team": team}}})
        for _ in range(calls):
            run.chat().raise_for_status()

    eventually(lambda: "red $0.03 3" in (page := ui.read("spend")) and "blue $0.02 2" in page)

    lines = list(csv.DictReader(io.StringIO(ui.web.get("spend.csv").text)))
    assert {(line["label:team"], line["model"]) for line in lines} == {("red", "big"), ("blue", "big")}
    assert sum(float(line["costUSD"]) for line in lines) == pytest.approx(lab.sim.bill().pico_usd / 1e12)
    assert "cannot report by" in ui.read("spend?by=colour", status=400).lower()


def test_a_deleted_run_keeps_its_page_and_its_log_and_loses_its_buttons(lab, ui):
    run = lab.run(sh("echo last words; exit 1"), attempts=1, roles=[], goal="An old goal")
    run.ended(phase="Exhausted")
    page = f"runs/{lab.namespace}/run"
    assert "last words" in ui.read(f"{page}/logs")
    kept = f"/apis/history.boundedrun.dev/v1alpha1/namespaces/{lab.namespace}/runs/run"
    eventually(
        lambda: (
            "logs" in (text := lab.cluster.kubectl("get", "--raw", kept, check=False).stdout)
            and "agent" in text
        )
    )

    lab.cluster.delete("runs", lab.namespace, "run")

    eventually(lambda: "Exhausted" in ui.read("deleted") and "No runs yet" in ui.read("runs"))
    eventually(lambda: "which the history kept" in (log := ui.read(f"{page}/logs")) and "last words" in log)
    assert "An old goal" in ui.read(page) and "Deleted" in ui.read(page) and "Extend" not in ui.read(page)
    assert "has no run named never" in ui.read(f"runs/{lab.namespace}/never", status=404)


def test_lists_are_searched_and_paged(lab, ui):
    for number in range(55):
        lab.run(sh("true"), f"run-{number:02}", suspend=True, goal="even" if number % 2 == 0 else "odd")

    eventually(lambda: "1 to 50 of 55" in ui.read("runs?phase=Suspended"))

    assert "run-49" not in (last := ui.read("runs?order=name&page=99")) and "run-54" in last
    assert "All 27" in ui.read("runs?q=ODD") and "No runs match" in ui.read("runs?q=odd+even")


def test_a_batch_speaks_for_its_items_and_can_be_extended_stopped_and_resumed(lab, ui):
    each = lab.manifest(sh("exit 1"), roles=[], attempts=1, costUSD=1, tokens=10)["spec"]
    spec = {
        "budget": {"tokens": 100, "costUSD": 5, "wallTime": "10m"},
        "items": [{"name": "one"}],
        "run": each,
    }
    batches, page = (VERSION, "boundedbatches"), f"batches/{lab.namespace}/backlog"
    lab.cluster.kubectl(
        "apply",
        "-n",
        lab.namespace,
        "-f-",
        input=json.dumps(manifest("BoundedBatch", "backlog", VERSION, spec=spec)),
    )

    def stored():
        return lab.cluster.get(batches, lab.namespace, "backlog")["spec"]

    eventually(lambda: "backlog batch in" in ui.read())
    assert (
        "backlog-one" not in ui.read()
        and "backlog-one" in ui.read(page)
        and "0 of 1 done" in ui.read("batches")
    )
    ui.press(f"{page}/stop")
    assert stored()["suspend"]
    ui.press(f"{page}/extend", costUSD="2")
    ui.press(f"{page}/extend", attempts="1", items="on")
    ui.press(f"{page}/resume")
    assert (stored()["budget"]["costUSD"], stored()["run"]["budget"]["attempts"], stored()["suspend"]) == (
        7,
        2,
        False,
    )


def test_it_finds_the_cluster_again_after_a_restart_and_works_without_the_history(tmp_path):
    with (
        Cluster(tmp_path) as cluster,
        Simulator() as sim,
        console("ui", "--kubeconfig", cluster.kubeconfig) as ui,
    ):
        lab = Lab(cluster, sim)
        lab.run(sh("true"), "before", suspend=True)
        eventually(lambda: "before" in ui.read("runs"))
        assert "The charts need the history" in ui.read(f"runs/{lab.namespace}/before")
        assert "Reports need the history" in ui.read("spend")

        cluster.stop()
        eventually(lambda: "The cluster is away" in (page := ui.read("runs")) and "before" in page)
        cluster.start()
        lab.run(sh("true"), "after", suspend=True)

        eventually(lambda: "after" in (page := ui.read("runs")) and "away" not in page)
