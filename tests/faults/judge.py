"""The verdicts on each run. Every check yields what it finds wrong."""

from collections import Counter

from faults import totals
from faults.provider import WORST_CALL
from faults.users import is_at_rest
from support.lab import as_amounts, charged, condition

CEILINGS = {"TokensExhausted": "tokens", "CostExhausted": "picoUSD", "CallsExhausted": "calls"}


def billed_past_budget(seen):
    for before, budget in [*seen.order.raises, (float("inf"), seen.order.budget)]:
        bill = seen.billed(before)
        if (
            bill.total_tokens > budget["tokens"]
            or bill.pico_usd > round(budget["costUSD"] * 10**12)
            or bill.calls > budget["calls"]
        ):
            yield f"{bill} against {budget}"


def undercharged(seen):
    bill, ledger = seen.billed(), charged(seen.run["status"])
    if (
        bill.total_tokens > ledger["tokens"]
        or bill.pico_usd > ledger["picoUSD"]
        or bill.calls > ledger["calls"]
    ):
        yield f"{bill}, but the ledger has {ledger}"


def checkpoint_lost(seen):
    """Each checkpoint names all steps so far and the start that took each, so it extends the one before."""
    stored = {"event": "stored", "done": seen.run["status"].get("checkpoint", {}).get("done", [])}
    known = []
    for line in [*seen.noted("resumed", "acknowledged"), stored]:
        if line["done"][: len(known)] != known:
            yield f"{known} was acknowledged, and then came {line}"
        known = line["done"]


def two_live_pods(seen):
    for line in seen.noted("overlapped"):
        yield f"start {line['start']} began while another lived"
    for start, times in Counter(line["start"] for line in seen.noted("began")).items():
        if times > 1:
            yield f"start {start} ran {times} times"


def started_over(seen):
    """An agent with no checkpoint that is extended goes on in the same process, if that is left alone."""
    order, status = seen.order, seen.run["status"]
    was_disturbed = order.suspends or any(hit.victim == order.name for hit in seen.hits)
    went_on = len(seen.noted("began")) == 1 and status["phase"] == "Succeeded"
    if order.manner == "forgetful" and order.extends and not (was_disturbed or went_on):
        yield f"{status['phase']} after {status['history']}"


def stuck(seen):
    status = seen.run["status"]
    if not is_at_rest(seen.run):
        yield f"{status['phase']}: {status['message']}; grants: {status['ledger']['grants']}"
    elif seen.has_live_process:
        yield f"{status['phase']}, but its agent lives"


def silently_ended(seen):
    status = seen.run["status"]
    if status["phase"] == "Exhausted":
        signs = {
            "condition": condition(status, "Exhausted")["status"] == "True",
            "Warning Event": ("Warning", status["reason"]) in seen.events,
            "metric": seen.alerts,
            "handoff": status["reason"] in status.get("handoff", {}).get("blocker", ""),
        }
        yield from (f"{status['reason']} with no {sign}" for sign, shown in signs.items() if not shown)
    if status["phase"] == "Succeeded" and ("Normal", "Succeeded") not in seen.events:
        yield "Succeeded with no Event"


def is_unearned_success(seen):
    return seen.run["status"]["phase"] == "Succeeded" and not seen.noted("finished")


def is_outside_guarantee(seen):
    """A success after a swallowed failure that no gateway could report."""
    swallowed = [line for line in seen.diary[-1:] if line["event"] == "swallowed"]
    return is_unearned_success(seen) and any(map(seen.is_unwitnessed, swallowed))


def false_success(seen):
    if is_unearned_success(seen) and not is_outside_guarantee(seen):
        yield f"the diary ends with {seen.diary[-2:]}"


def false_stop(seen):
    """A run may be exhausted, and an agent that finished may be started again, only for a witnessed cause."""
    status, order = seen.run["status"], seen.order
    mishaps = [hit for hit in seen.hits if hit.victim == order.name] + seen.noted("swallowed")
    if status["phase"] == "Exhausted" and not _has_cause_to_stop(seen, status["reason"], len(mishaps)):
        yield f"{status['reason']} ({status['message']}), billed {seen.billed()} against {order.budget}"
    if len(seen.noted("finished")) > 1 + len(mishaps) + len(order.raises) + order.suspends:
        yield f"it finished in starts {[line['start'] for line in seen.noted('finished')]}"


def _has_cause_to_stop(seen, reason, mishaps):
    order = seen.order
    if reason == "WallTimeExhausted":
        return seen.ended_by - order.applied >= int(order.budget["wallTime"].removesuffix("s"))
    if reason == "AttemptsExhausted":
        return mishaps >= order.budget["attempts"]
    if unit := CEILINGS.get(reason):
        limits = order.budget | {"picoUSD": order.budget["costUSD"] * 10**12}
        return _most_chargeable(seen, unit) >= limits[unit]
    return bool(seen.noted("swallowed"))


def _most_chargeable(seen, unit):
    """The bill, lost holds and one more step, and for each dead gateway half as much again and a step."""
    step = seen.order.width * as_amounts([WORST_CALL])[unit]
    most = seen.answered()[unit] + seen.lost_holds()[unit]
    most += sum(bool(each.lost_hold) for each in seen.charges) * as_amounts([WORST_CALL])[unit]
    for _ in seen.gateway_deaths(since=seen.order.applied):
        most = 1.5 * most + step
    return most + step


def harmed_in_calm(seen):
    """Before the storm, bad neighbours must cost no run a retry, its top rung or a token."""
    if not seen.order.in_calm:
        return
    yield from (f"it had to retry: {line}" for line in seen.noted("retried"))
    if seen.order.manner == "plain" and any(each.model != "big" for each in seen.charges):
        yield "it was served by the lower rung"
    bill, ledger = as_amounts([seen.billed()]), charged(seen.run["status"])
    # A filtered prompt comes back with no usage, so its tokens can only be charged at their bound.
    exact = ["calls"] if seen.order.manner == "filtered" else bill
    if any(ledger[unit] != bill[unit] for unit in exact):
        yield f"billed {bill}, but the ledger has {ledger}"


def wrongly_refused(seen):
    """These agents send nothing wrong. Only a stop (429) or the end of their start (401) turns them away."""
    for line in seen.noted("refused"):
        if line["status"] not in (401, 429):
            yield str(line)


CHECKS = [
    billed_past_budget,
    undercharged,
    checkpoint_lost,
    two_live_pods,
    started_over,
    stuck,
    silently_ended,
    false_success,
    false_stop,
    harmed_in_calm,
    wrongly_refused,
]


def violations(evidence):
    """For each check, what it found."""
    by_run = {
        check.__name__: [f"{seen.order.name}: {found}" for seen in evidence for found in check(seen)]
        for check in CHECKS
    }
    return by_run | {"overcharged": list(totals.overcharged(evidence))}
