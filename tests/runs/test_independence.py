"""The grader is never the model that built."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from boundedrun.dev.simulator import Fault
from support.cluster import eventually

BOTH = ["builder", "grader"]


def served(answer):
    return answer.raise_for_status().headers["x-boundedrun-model"]


def test_the_gate_stays_shut_if_both_roles_have_only_one_model_under_two_providers(lab):
    providers = [lab.provider("one"), lab.provider("two")]
    lab.ladder(providers=providers, builder=[lab.rung("big", "one")], grader=[lab.rung("vendor/big", "two")])
    run = lab.run(["true"], roles=BOTH, startTimeout="1s")

    assert "builder uses big" in run.wait(phase="Exhausted", reason="NoIndependentGrader")["message"]
    assert run.jobs() == []


def test_a_builder_waits_for_its_rung_and_leaves_the_grader_its_only_model(lab):
    lab.ladder(builder=["big", "small"], grader=["small"])
    run = lab.idle(roles=BOTH)
    lab.sim.model("big", fault=Fault(status=429, headers={"Retry-After": "1"}, times=1))

    assert [served(run.chat(model=role)) for role in BOTH] == ["sim/big", "sim/small"]


def test_a_model_that_has_built_is_taken_from_the_grader_for_good(lab):
    lab.ladder(builder=["a", "b"], grader=["b", "c"])
    run = lab.idle(roles=BOTH)
    assert run.status["safeguards"]["independence"] == "Model"
    lab.sim.model("a", fault=Fault(status=503))
    assert served(run.chat(model="builder")) == "sim/b"
    lab.ladder(builder=["a", "b"], grader=["b"])

    refusal = run.chat(model="grader", gateway=1)

    assert refusal.status_code == 429 and run.status["start"]["hit"]["reason"] == "NoIndependentGrader"
    run.exit(0)
    run.ended(phase="Exhausted", reason="NoIndependentGrader")

    lab.sim.model("a", fault=None)
    lab.ladder(builder=["b"], grader=["b", "a"])
    run.patch(resumes=1)
    answer = run.started(2).chat(model="grader")
    assert served(answer) == "sim/a" and "NotIndependent" in answer.headers["x-boundedrun-skipped"]


def test_a_model_that_only_turned_a_call_away_is_not_taken(lab):
    lab.ladder(builder=["a", "b"], grader=["a", "c"])
    run = lab.idle(roles=BOTH)
    lab.sim.model("a", fault=Fault(status=429, headers={"Retry-After": "0.1"}, times=1))

    assert served(run.chat(model="builder")) == "sim/b"

    assert [claim["model"] for claim in run.status["provenance"]["claims"]] == ["b"]


def test_by_family(lab):
    rungs = [lab.rung("x-large", family="x"), lab.rung("x-small", family="x"), lab.rung("y", family="y")]
    lab.ladder(builder=rungs[:1], grader=rungs[1:], spec={"independence": "Family"})
    run = lab.idle(roles=BOTH)

    assert [served(run.chat(model=role)) for role in BOTH] == ["sim/x-large", "sim/y"]


def test_runs_of_one_change_share_a_record_that_outlives_them(lab):
    lab.ladder(builder=["a"], grader=["a", "b"])
    build = lab.idle("build", roles=["builder"], change="PR 7")
    assert served(build.chat(model="builder")) == "sim/a"
    lab.cluster.delete("runs", lab.namespace, "build")

    grade, other = (
        lab.idle(name, roles=["grader"], change=change) for name, change in [("g", "PR 7"), ("o", "PR 8")]
    )

    assert served(grade.chat(model="grader", gateway=1)) == "sim/b"
    assert served(other.chat(model="grader")) == "sim/a"


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.slow
def test_under_seeded_outages_on_two_replicas_no_model_both_builds_and_grades(lab, seed):
    chance, names = random.Random(seed), ["a", "b", "c", "d", "e", "f"]
    for name in names:
        lab.sim.model(name, latency=0.01)
    lab.ladder(builder=[*names, "own-builder"], grader=[*names, "own-grader"])
    runs = [lab.idle(f"run-{n}", roles=BOTH) for n in range(3)]

    def call(plan):
        number, run, role, gateway, outage = plan
        if outage:
            lab.sim.model(outage, fault=Fault(status=503, headers={"Retry-After": "0.1"}, times=2))
        return run.chat(f"{run.name} {role} {number}", model=role, gateway=gateway).status_code

    plans = [
        (
            n,
            chance.choice(runs),
            chance.choice(BOTH),
            chance.randrange(2),
            chance.choice(names + [None] * 18),
        )
        for n in range(120)
    ]
    with ThreadPoolExecutor(12) as pool:
        assert set(pool.map(call, plans)) == {200}

    answered = [
        (*call.body["messages"][0]["content"].split()[:2], call.model)
        for call in lab.sim.calls()
        if call.status == 200
    ]
    for run in runs:
        built, graded = (
            {model for name, by, model in answered if (name, by) == (run.name, role)} for role in BOTH
        )
        assert built and graded and not built & graded
    assert any(call.status == 503 for call in lab.sim.calls())
    assert eventually(
        lambda: not any("pending" in c for run in runs for c in run.status["provenance"]["claims"])
    )


def test_status_does_not_claim_independence_for_roles_that_are_no_rivals(lab):
    lab.ladder(worker=["a"], grader=["a"])

    assert lab.idle(roles=["worker", "grader"]).status["safeguards"]["independence"] == "NotApplicable"
