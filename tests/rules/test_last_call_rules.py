"""Which unserved calls stand against a start's success."""

from boundedrun.api.run_spec import RunSpec
from boundedrun.api.start import Limit, Start
from boundedrun.core.start import last_calls

SPEC = RunSpec.model_construct(roles=["builder", "grader"])


def after(*calls):
    """Each call is a time, a role, and why it went unserved if it did."""
    start = Start(number=1, job="job", created_at=0)
    for at, role, *reason in calls:
        if reason:
            last_calls.note_unserved(start, SPEC, role, Limit(reason=reason[0], message="", at=at))
        else:
            last_calls.note_served(start, SPEC, role, at)
    return start.no_rung and (start.no_rung.reason, start.no_rung.at)


def test_calls_count_in_the_order_of_their_times_whichever_replica_writes_first():
    refused, served = (1, "grader", "BudgetHeld"), (2, "grader")
    assert after(refused, served) is after(served, refused) is None


def test_a_call_turned_away_unread_stands_until_every_role_has_been_served():
    unread = (1, last_calls.NO_ROLE, "LedgerUnavailable")
    assert after(unread, (2, "builder")) == ("LedgerUnavailable", 1)
    assert after(unread, (2, "builder"), (3, "grader")) is None


def test_two_failures_far_apart_are_not_one_long_outage():
    failures = [(at, "grader", "LadderExhausted") for at in (1, 100, 1000)]
    assert after(*failures[:2]) == ("LadderExhausted", 1)
    assert after(*failures) == ("LadderExhausted", 1000)
