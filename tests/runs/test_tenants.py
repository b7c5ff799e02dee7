"""Who may use a ladder, and how much a day."""

from support.cluster import eventually
from support.lab import IDLE, SYSTEM, condition

QUOTA = {"quota": {"costUSDPerDay": 10}}


def dear_ladder(lab):
    """Each call costs $2."""
    lab.sim.model("big", input_usd_per_million=0, output_usd_per_million=5000, output_tokens=400)
    lab.ladder(worker=["big"], spec=QUOTA)


def test_a_ladder_serves_only_the_namespaces_that_it_selects(lab):
    def label(team):
        lab.cluster.patch("namespaces", None, lab.namespace, {"metadata": {"labels": {"team": team}}})

    selector = {"matchExpressions": [{"key": "team", "operator": "In", "values": ["ml"]}]}
    lab.ladder(worker=["big"], spec={"namespaceSelector": selector})
    run = lab.run(IDLE)
    assert run.wait(phase="Pending", reason="NamespaceNotAllowed") and run.jobs() == []

    label("ml")
    assert run.started().chat().status_code == 200

    label("web")
    assert eventually(lambda: run.chat().headers.get("x-boundedrun-reason") == "NamespaceNotAllowed")


def test_a_run_is_admitted_only_while_its_whole_budget_fits_and_gives_back_the_rest(lab):
    dear_ladder(lab)
    first = lab.idle("first", costUSD=7)
    second = lab.run(IDLE, "second", costUSD=7)
    assert "$3.00 is left" in second.wait(phase="Pending", reason="Queued")["message"]
    first.chat(max_tokens=400).raise_for_status()

    first.exit(0)

    second.started()
    third = lab.run(IDLE, "third", costUSD=1.5, queueTimeout="1s")
    assert "$1.00 is left" in third.wait(phase="Exhausted", reason="QuotaExhausted")["message"]
    assert third.jobs() == [] and third.event("QuotaExhausted")


def test_an_extension_that_does_not_fit_is_not_granted(lab):
    dear_ladder(lab)
    run = lab.idle(costUSD=2, startTimeout="3s")

    run.patch(budget={"costUSD": 50})

    assert condition(run.wait(), "Admitted")["reason"] == "QuotaExceeded"
    assert [run.chat(max_tokens=400).status_code for _ in range(2)] == [200, 429]
    run.exit(0)
    assert run.ended(phase="Exhausted", reason="CostExhausted") and lab.sim.bill().pico_usd == 2 * 10**12

    run.patch(budget={"costUSD": 10})
    assert run.started(2).chat(max_tokens=400).status_code == 200


def test_deleting_a_run_does_not_refund_what_it_spent(lab):
    dear_ladder(lab)
    spender = lab.idle("spender", costUSD=10)
    for _ in range(2):
        spender.chat(max_tokens=400).raise_for_status()

    lab.cluster.delete("runs", lab.namespace, "spender")

    lab.idle("modest", costUSD=1)
    greedy = lab.run(IDLE, "greedy", costUSD=5.5)
    assert greedy.wait(reason="Queued") and greedy.jobs() == []


def test_roles_added_to_a_running_run_find_no_money_that_was_not_booked(lab):
    dear_ladder(lab)
    run = lab.idle(roles=[], costUSD=500)

    run.patch(roles=["worker"])

    assert condition(run.wait(), "Admitted")["reason"] == "QuotaExceeded"
    assert run.chat(max_tokens=400).status_code == 429 and lab.sim.bill().calls == 0


def test_a_record_edited_into_nonsense_holds_back_only_the_runs_that_need_it(lab):
    dear_ladder(lab)
    lab.run(["true"], "first", costUSD=1).wait(phase="Succeeded")
    records = lab.cluster.list("configmaps", SYSTEM, labels="boundedrun.dev/record=quota")
    [name] = [each["metadata"]["name"] for each in records if lab.namespace in each["data"]["record"]]
    operator = lab.cluster.operator

    lab.cluster.patch("configmaps", SYSTEM, name, {"data": {"record": '{"spent": 1.5}'}})

    run = lab.run(["true"], "second", costUSD=1)
    assert f"{name}: spent" in run.wait(phase="Pending", reason="RecordUnreadable")["message"]
    assert lab.run(["true"], "other", roles=[], ladder="none").wait(phase="Succeeded")
    lab.cluster.delete("configmaps", SYSTEM, name)
    assert run.wait(phase="Succeeded") and lab.cluster.operator == operator
