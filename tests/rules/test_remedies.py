"""For every reason, the handoff's command starts the run again, or says what must be changed first."""

import json
import shlex

import pytest

from boundedrun.api.ledger import Amounts
from boundedrun.api.run import BoundedRun
from boundedrun.api.start import Limit
from boundedrun.core import lifecycle
from boundedrun.core.budget import exhaustion
from boundedrun.core.start.facts import Clock, Facts

NOW = 1_800_000_000
BUDGET = {"tokens": 1000, "costUSD": 1, "wallTime": "100s", "attempts": 3, "calls": 10}


def new_run(budget=None, **spec):
    spec = {"budget": BUDGET | (budget or {}), "template": {}} | spec
    return BoundedRun.model_validate({"metadata": {"name": "run", "namespace": "team"}, "spec": spec})


def advice(run, **limit):
    exhaustion.exhaust(run, Limit(message="why", at=NOW, **limit), NOW)
    lifecycle.advance(run, Facts(Clock(NOW)))
    *comment, command = run.status.handoff.next.splitlines()
    return "".join(comment), command


@pytest.mark.parametrize(
    ("reason", "ceiling", "first"),
    [
        ("TokensExhausted", 1000, ""),
        ("CostExhausted", 10**12, ""),
        ("WallTimeExhausted", 100_000, ""),
        ("AttemptsExhausted", 3, ""),
        ("CallsExhausted", 10, ""),
        ("BudgetHeld", None, ""),
        ("LedgerUnavailable", None, ""),
        ("GatewayBusy", None, ""),
        ("LadderExhausted", None, "bring a rung"),
        ("NoIndependentGrader", None, "give the role a rung"),
        ("NoProgress", None, "stops repeating itself"),
        ("QuotaExhausted", None, "have the quota"),
        ("RequestFailed", None, "change the request"),
        ("StartFailed", None, "fix what kept the run from starting"),
        ("UnknownRole", None, "spec.aliases"),
        ("UnknownUpstream", None, "spec.upstreams"),
    ],
)
def test_the_command_starts_the_run_again(reason, ceiling, first):
    run = new_run()

    comment, command = advice(run, reason=reason, ceiling=ceiling)

    assert comment.startswith("# First: ") and first in comment if first else not comment
    run.spec = new_run(**json.loads(shlex.split(command)[-1])["spec"]).spec
    lifecycle.advance(run, Facts(Clock(NOW)))
    assert run.status.phase == "Running"


@pytest.mark.parametrize(
    ("budget", "limit"),
    [
        ({"attempts": 1000}, {"reason": "AttemptsExhausted", "ceiling": 1000}),
        ({"costUSD": 10**6}, {"reason": "CostExhausted", "ceiling": 10**18}),
        ({"tokens": 10**15}, {"reason": "TokensExhausted", "ceiling": 10**15}),
        ({"calls": 10**12}, {"reason": "CallsExhausted", "ceiling": 10**12}),
        ({"wallTime": "999999d"}, {"reason": "WallTimeExhausted", "ceiling": 3650 * 86400 * 1000}),
        ({}, {"reason": "CostExhausted", "ceiling": 10**12, "needed": Amounts(pico_usd=2 * 10**18)}),
    ],
)
def test_a_ceiling_that_cannot_rise_far_enough_gets_no_command_that_would_fail(budget, limit):
    comment, command = advice(new_run(budget), **limit)

    assert "maximum" in comment and "make a new run" in comment and command.startswith("kubectl get")


def test_no_command_raises_resumes_past_its_maximum():
    comment, command = advice(new_run(resumes=2**63 - 1), reason="GatewayBusy")

    assert "spec.resumes" in comment and command.startswith("kubectl get")
