"""An agent can exit 0 with work left: it was asked to wrap up, or an inbox item never reached it."""

from typing import NamedTuple

from boundedrun.api.reasons import Exhaustion
from boundedrun.api.run import BoundedRun, Limit, Outcome, Start
from boundedrun.core.handoff import inbox
from boundedrun.core.run import checkpoints


class Unfinished(NamedTuple):
    message: str
    limit: Limit | None
    """What exhausts the run. With none, the next start begins at once."""


def judge(run: BoundedRun, start: Start, outcome: Outcome, message: str, now: float) -> Unfinished | None:
    """None if the outcome stands. Else the start counts as stopped, which costs it no attempt."""
    is_unproven = outcome == "VerifyFailed" or (outcome == "Completed" and run.spec.verify is None)
    if start.wrap_up and is_unproven:
        why = f"{start.wrap_up.message}; {message}"
        return Unfinished(why, start.wrap_up.model_copy(update={"at": now, "message": why}))
    if outcome != "Completed":
        return None
    checkpoints.acknowledge(run, inbox.heard(run, start))  # A model cannot, and this one has finished.
    if not (waiting := inbox.undelivered(run, start)):
        return None
    why = f"{message}, but inbox item {waiting[0]} had not reached the agent"
    keeps_its_work = run.spec.continues_session or checkpoints.has_saved(run, start)
    has_had_a_start_for_it = any(past.message == why for past in run.status.history[-1:])
    if keeps_its_work and not (run.spec.is_external or has_had_a_start_for_it):
        return Unfinished(why, None)
    return Unfinished(why, Limit(reason=Exhaustion.INBOX_UNDELIVERED, message=why, at=now))
