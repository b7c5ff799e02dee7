"""Whether each role's last call was served. An agent that ignores a refusal and exits 0 has not succeeded.

Replicas write in any order, so calls are ordered by their times and every change is safe to repeat.
"""

from boundedrun.api.reasons import Unserved
from boundedrun.api.run_spec import RunSpec
from boundedrun.api.start import MAX_LAST_CALLS, LastCall, Limit, Start

NO_ROLE = ""
"""For a call that was refused before it had a role."""
REJECTED = "(rejected)"
"""For a caller's own 400 or 413. It stands only while nothing at all has been served."""
_SAME_OUTAGE_SECONDS = 200
"""A call can wait 130 s for its refusal, and its client a minute more before it tries again."""


def upstream_role(name: str) -> str:
    return f"/{name}"


def note_served(start: Start, spec: RunSpec, role: str, at: float) -> None:
    call = _entry(start, role)
    call.served_at = max(call.served_at or 0, at)
    _restate(start, spec)


def note_unserved(start: Start, spec: RunSpec, role: str, why: Limit) -> None:
    since, call = unserved_since(start, role, why.at) or why.at, _entry(start, role)
    if why.at >= (call.unserved_at or 0):
        call.unserved, call.unserved_at = why.model_copy(update={"at": since}), why.at
    _restate(start, spec)


def unserved_since(start: Start, role: str, now: float) -> float | None:
    """Since when the role's calls have gone unserved, if the agent has kept trying all that while."""
    for call in start.last_calls:
        if call.role == role and call.unserved and now - (call.unserved_at or 0) < _SAME_OUTAGE_SECONDS:
            return call.unserved.at
    return None


def _entry(start: Start, role: str) -> LastCall:
    call = next((call for call in start.last_calls if call.role == role), None)
    if call is None:
        call = LastCall(role=role)
        # Only edits of the spec can overfill this. Roles whose last call was served are the first to go.
        kept = sorted(start.last_calls, key=lambda other: other.unserved is not None)
        start.last_calls = [*kept, call][-MAX_LAST_CALLS:]
    return call


def _restate(start: Start, spec: RunSpec) -> None:
    # An upstream's answer does not make up for a model's, unless the run has no models.
    served = {call.role: call.served_at for call in start.last_calls if call.served_at}
    by_models = [served.get(role, 0) for role in spec.roles] or [max(served.values(), default=0)]
    for call in start.last_calls:
        if call.unserved and _is_made_up_for(call, call.unserved, by_models):
            call.unserved = None
    standing = [(call.role == REJECTED, call.unserved) for call in start.last_calls if call.unserved]
    first = min(standing, key=lambda pair: (pair[0], pair[1].at), default=None)
    start.no_rung = first[1].model_copy() if first else None


def _is_made_up_for(call: LastCall, why: Limit, served_at: list[float]) -> bool:
    """`served_at` has the time of each role's last answer, or 0 if it has had none."""
    if call.role == REJECTED:
        return any(served_at)
    if call.role != NO_ROLE:
        return (call.served_at or 0) >= (call.unserved_at or 0)
    # A call that was turned away unread may have been the only one for some role.
    was_read = why.reason in (Unserved.UNKNOWN_ROLE, Unserved.UNKNOWN_UPSTREAM)
    return max(served_at) >= (call.unserved_at or 0) and (was_read or all(served_at))
