"""A batch gives each item one turn, and knows how it ended, through deletions, edits and restarts."""

import random

import pytest

from boundedrun.api.batch import MAX_REMOVED, BatchItem, Turns
from boundedrun.core.batch import members
from boundedrun.core.batch.roster import Roster

BUDGET = {"tokens": 10, "costUSD": 1, "wallTime": "1m", "attempts": 1}
EACH = {"tokens": 10, "costUSD": 10**12, "wallTime": 60_000, "attempts": 1}


def member(name, phase, version=1, **status):
    meta = {"name": name, "uid": name, "generation": 1, "resourceVersion": str(version)}
    meta |= {"labels": {"boundedrun.dev/item": name}, "annotations": {members.RESUMES: "0"}}
    status = {"phase": phase, "reason": "AttemptsExhausted", "observedGeneration": 1} | status
    return members.read({"metadata": meta, "spec": {"budget": BUDGET}, "status": status})


def restarted(items, existing, turns):
    roster = Roster()
    for each in existing:
        roster.see(each)
    lost = roster.restore(items, turns, booked=())
    roster.load(items, EACH, resumes=0)
    return roster, lost


def listed(*names):
    return [BatchItem(name=name) for name in names]


@pytest.mark.parametrize("seed", range(80))
def test_no_item_gets_two_turns_and_none_is_missed(seed):
    rng, items = random.Random(seed), listed(*(f"i{n}" for n in range(12)))
    roster, existing, outcomes = restarted(items, [], Turns())[0], {}, {}
    edits = ["remove", "put back"] if seed >= 40 else []
    set_aside, forgotten, is_exact = [], set(), True

    def run_next():
        if item := next(roster.new_items(), None):
            assert item.name not in outcomes
            outcomes[item.name] = rng.choice(["Succeeded", "Exhausted"])
            roster.see(member(item.name, "Running"))
            existing[item.name] = member(item.name, outcomes[item.name], version=2)
            roster.see(existing[item.name])
        return item

    for step in range(90):
        action = rng.choice(["run", "run", "delete", "insert", "restart", *edits])
        if action == "run":
            run_next()
        elif action == "delete" and existing:
            roster.see_deleted(existing.pop(rng.choice(sorted(existing))).uid)
        elif action == "insert":
            items.insert(rng.randint(0, len(items)), BatchItem(name=f"new{step}"))
            roster.load([*items], EACH, resumes=0)
        elif action == "remove" and items:
            set_aside.append(items.pop(rng.randrange(len(items))))
            is_exact &= set_aside[-1].name not in forgotten
            roster.load([*items], EACH, resumes=0)
        elif action == "put back" and set_aside:
            items.insert(rng.randint(0, len(items)), set_aside.pop())
            roster.load([*items], EACH, resumes=0)
        elif action == "restart":
            after, lost = restarted([*items], existing.values(), roster.turns(()))
            assert not lost or len(existing) < len(outcomes)
            roster = roster if lost else after  # With items unaccounted for, the operator starts none.
            forgotten |= set() if lost else outcomes.keys() - existing.keys()
    items += set_aside
    roster.load(items, EACH, resumes=0)
    while run_next():
        pass
    counts = roster.counts()
    assert outcomes.keys() == {item.name for item in items}
    # Of the runs deleted before a restart, only the number of successes is known, and not which they were.
    successes = [*outcomes.values()].count("Succeeded")
    assert counts.succeeded == successes if is_exact else counts.succeeded <= successes
    assert counts.succeeded + counts.exhausted + counts.deleted == counts.total


def test_a_list_that_was_reordered_after_a_deletion_is_not_guessed_at():
    roster, _ = restarted(
        listed("a", "b", "c"), [member("a", "Succeeded"), member("b", "Succeeded")], Turns()
    )
    assert restarted(listed("c", "a", "b"), [member("b", "Succeeded")], roster.turns(()))[1] == 1
    assert restarted(listed("a", "b", "c", "d"), [member("b", "Succeeded")], roster.turns(()))[1] == 0


@pytest.mark.parametrize(("removed", "lost"), [(MAX_REMOVED, 0), (MAX_REMOVED + 2, 2)])
def test_more_removed_items_than_status_can_name_are_reported_as_lost(removed, lost):
    names = [f"i{n}" for n in range(removed)]
    roster, _ = restarted(listed(*names), [member(name, "Succeeded") for name in names], Turns())
    roster.load(listed("other"), EACH, resumes=0)
    assert restarted(listed(*names), [], roster.turns(()))[1] == lost


def test_checks_fail_alike_only_if_they_say_the_same():
    def likeness(output):
        history = [{"outcome": "VerifyFailed", "message": "verify failed: exit code 1"}]
        return member("a", "Exhausted", history=history, verify={"output": output}).failure.likeness

    assert likeness("no tests ran in 0.01s") == likeness("no tests ran in 0.23s")
    assert likeness("FAILED test_parser") != likeness("FAILED test_theme")
