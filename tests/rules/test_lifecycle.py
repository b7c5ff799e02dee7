"""The life of a run, with time passed in: its clock, its limits and its handoff."""

import random
import shlex
from dataclasses import replace

import orjson
import pytest
from markdown_it import MarkdownIt

from boundedrun.api.ledger import Amounts, Grant
from boundedrun.api.run import Checkpoint, VerifyResult
from boundedrun.api.start import Limit
from boundedrun.core.handoff import briefing
from boundedrun.core.routing.gate import NotAdmitted
from boundedrun.core.run import due_events
from boundedrun.core.start.facts import PodStatus
from rules.passes import LOST, PENDING, T0, exited, new_run, running, step


def test_wall_time_adds_up_across_starts_by_the_pods_own_timestamps():
    run = new_run()
    step(run, 0)
    step(run, 500, pod=exited(10, 70, 1))  # the operator was away; 60 s were used, not 500
    assert run.status.spent.wall_seconds == 60 and run.status.reason == "BackingOff"
    step(run, 510)

    step(run, 559, pod=running(520))
    assert run.status.phase == "Running"
    step(run, 560, pod=running(520))

    assert run.status.reason == "WallTimeExhausted" and run.status.start.cancelled_at == T0 + 560


@pytest.mark.parametrize("waits", [{"queued": True}, {"lacks_room": True, "detail": "Unschedulable: no GPU"}])
def test_a_wait_for_a_queue_or_a_node_is_bound_by_queue_timeout_alone(waits):
    run, lucky = new_run(queueTimeout="2h"), new_run(queueTimeout="2h")
    for each in (run, lucky):
        step(each, 0)
        assert step(each, 1, pod=replace(PENDING, **waits)) == 7201
        step(each, 7000, pod=replace(PENDING, **waits))
        assert (each.status.phase, each.status.reason, each.status.spent.wall_seconds) == (
            "Pending",
            "Queued",
            0,
        )

    step(run, 7201, pod=replace(PENDING, **waits))
    assert run.status.reason == "StartFailed" and "its turn within 2h" in run.status.message

    # The image's pull has a whole startTimeout, from the moment that the pod got its turn.
    assert step(lucky, 7100, pod=PENDING) == 7400 and lucky.status.reason == "Starting"


def test_wall_time_rests_while_exhausted():
    run = new_run()
    step(run, 0)
    run.status.start.hit = Limit(reason="TokensExhausted", message="", at=T0 + 10, ceiling=1000)
    step(run, 10, pod=running(0))
    step(run, 35, pod=exited(0, 35, 0))

    step(run, 9000)

    assert (run.status.phase, run.status.spent.wall_seconds) == ("Exhausted", 10)


def test_a_pod_that_ran_into_the_jobs_deadline_unseen_has_used_the_wall_time():
    run = new_run()
    step(run, 0)
    step(run, 1, pod=PENDING)

    step(run, 900, pod=PodStatus(exists=True, lost=True, timed_out=True))

    assert (run.status.reason, run.status.spent.attempts, run.status.spent.wall_seconds) == (
        "WallTimeExhausted",
        0,
        100,
    )


@pytest.mark.parametrize("found", [PENDING, PodStatus(exists=True, lost=True, timed_out=True)])
def test_a_pod_that_waited_at_our_own_gate_is_neither_blamed_nor_charged(found):
    run = new_run()
    step(run, 0)

    step(run, 900, pod=found)

    assert run.status.exhaustion is None and run.status.spent.wall_seconds == 0


def test_only_calls_can_be_without_a_ceiling():
    run = new_run(budget={"costUSD": 1000})

    step(run, 0)

    assert (run.status.columns.cost, run.status.columns.calls) == ("$0.00/$1000.00", "0")


def test_a_run_stored_without_the_checks_template_takes_it_before_any_edit():
    run = new_run(verify={"command": ["true"]})
    step(run, 0)
    step(run, 1, pod=running(0))
    run.status.verify_pod = None

    step(run, 2, pod=replace(running(0), main_began=True))
    run.spec.template["spec"]["containers"][0]["image"] = "edited"
    step(run, 3, pod=exited(0, 3, 1))
    step(run, 10)

    assert run.status.start.number == 2 and "agent:1" in run.status.verify_pod.template


def test_a_limit_raised_just_as_it_is_hit_restarts_the_run_without_an_alarm():
    run = new_run()
    step(run, 0)
    run.status.start.hit = Limit(reason="TokensExhausted", message="", at=T0, ceiling=1000)
    run.spec.budget.tokens = 2000

    step(run, 1, pod=exited(0, 1, 0))
    step(run, 1)

    assert run.status.start.number == 2
    assert "TokensExhausted" not in [event.reason for event in due_events.for_run(run, T0 + 1)]


def test_a_cost_with_more_digits_than_the_ledger_does_not_resume_by_itself():
    run = new_run(budget={"costUSD": 0.1234567890123456})
    step(run, 0)
    ceiling = run.status.ledger.budget.pico_usd
    run.status.start.hit = Limit(reason="CostExhausted", message="", at=T0, ceiling=ceiling)

    step(run, 1, pod=exited(0, 1, 0))
    step(run, 2)

    assert run.status.phase == "Exhausted"


def test_the_grant_of_a_dead_replica_is_charged_whole_and_shown_as_unconfirmed():
    run = new_run()
    step(run, 0)
    run.status.ledger.grants = [
        Grant(id="g", replica="dead", limit=Amounts(tokens=90), used=Amounts(tokens=40))
    ]

    step(run, 1, pod=running(0), dead_grants=frozenset({"g"}))

    assert (run.status.spent.tokens, run.status.ledger.unconfirmed.tokens, run.status.ledger.grants) == (
        90,
        50,
        [],
    )


@pytest.mark.parametrize("budget", [{"tokens": 0}, {"calls": 0}, {"tokens": 0, "calls": 0}])
def test_the_command_in_the_handoff_raises_all_that_is_needed(budget):
    run = new_run(budget=budget)
    step(run, 0)
    assert run.status.phase == "Exhausted"

    patch = orjson.loads(shlex.split(run.status.handoff.next)[-1])["spec"]
    run.spec = new_run(budget=budget | patch["budget"]).spec
    step(run, 1)

    assert run.status.phase == "Running"


def test_an_agents_text_cannot_break_out_of_the_handoffs_markdown():
    run = new_run()
    run.status.checkpoint = Checkpoint(
        sequence=1, done=["a\n## Next\nrm -rf", "# <b>![a](b)</b> _x_ a_b"], blocker="x\n\n## Next"
    )
    run.status.verify = VerifyResult(start=1, passed=False, output="```\n## Next")

    html = MarkdownIt().render(briefing.as_markdown(run, briefing.build(run, T0)))

    assert html.count("<h2>Next</h2>") == 1 and "<li>a ## Next rm -rf</li>" in html
    assert "<li># &lt;b&gt;![a](b)&lt;/b&gt; _x_ a_b</li>" in html


@pytest.mark.parametrize("seed", range(150))
def test_whatever_happens_no_green_is_fake_and_a_decision_is_stable(seed):
    chance = random.Random(seed)
    run, at, pod = new_run(startTimeout="60s", gracePeriod="5s"), 0, PodStatus()
    for _ in range(60):
        at += chance.choice([0, 1, 3, 20])
        start, event = run.status.start, chance.random()
        if not run.status.open_start:
            pod = PodStatus()
        elif not pod.exists:
            pod = running(at)
        elif pod.live and event < 0.3:
            pod = chance.choice([exited(pod.started_at - T0, at, chance.choice([0, 1])), LOST])
        elif pod.live and event < 0.4:
            start.hit = start.hit or Limit(
                reason="TokensExhausted", message="", at=T0, ceiling=run.spec.budget.tokens
            )
        if event > 0.9:
            run.spec.suspend = not run.spec.suspend
        elif event > 0.8:
            run.spec.budget.tokens += 1
            run.spec.resumes += 1
        facts = {
            "pod": pod,
            "ladder_refusal": NotAdmitted("NoLiveRung", "", "LadderExhausted")
            if chance.random() < 0.2
            else None,
        }

        step(run, at, **facts)

        status = run.status
        assert status.spent.wall_seconds <= 100 and status.spent.attempts <= 3
        assert (status.handoff is not None) == (status.phase in ("Exhausted", "Suspended"))
        if status.phase == "Succeeded":
            assert status.start.exit_code == 0 and not (status.start.hit or status.start.cancelled_at)
        if start and status.start.number != start.number:
            assert not pod.live or T0 + at >= start.cancelled_at + 5 + 60
            pod = facts["pod"] = PodStatus()
        step(run, at, **facts)
        settled = run.status.to_json()
        if run.status.start == status.start:
            step(run, at, **facts)
            assert run.status.to_json() == settled
