"""What a run's facts add up to: its phase, reason, message and conditions."""

from boundedrun.api import units
from boundedrun.api.fields import show_time
from boundedrun.api.ladder import UPSTREAM
from boundedrun.api.reasons import NO_CALLS, Activity, Admission
from boundedrun.api.run import ABSENT, BoundedRun, Phase
from boundedrun.api.start import Stage, Start
from boundedrun.core.conditions import find, set_condition, set_for_phase
from boundedrun.core.run import checkpoints
from boundedrun.core.start import outcomes, pause
from boundedrun.core.start.facts import Facts, PodStatus

TRANSITIONS: dict[tuple[Phase, Phase], str] = {
    ("Pending", "Running"): "the gate opens",
    ("Pending", "Suspended"): "spec.suspend",
    ("Pending", "Exhausted"): "no budget left, or a timeout",
    ("Running", "Pending"): "failed or evicted: back off",
    ("Running", "Suspended"): "stopped at a checkpoint",
    ("Running", "Exhausted"): "a limit is hit",
    ("Running", "Succeeded"): "exit 0, and verify passes",
    ("Suspended", "Pending"): "spec.suspend is unset",
    ("Suspended", "Exhausted"): "a limit is lowered",
    ("Exhausted", "Pending"): "the limit or spec.resumes is raised",
    ("Exhausted", "Running"): "the same, while it is paused",
    ("Exhausted", "Succeeded"): "exit 0 in the grace, and verify passes",
}
"""One pass can go through `Pending` or `Running` without storing it. test_transitions.py checks the table."""

_NAMED = 10


def describe(run: BoundedRun, facts: Facts) -> None:
    status = run.status
    status.no_calls = _succeeded_without_a_call(run) or None
    status.phase, status.reason, status.message = phase, reason, message = _phase(run, facts)

    def put(type_: str, holds: bool, why: str = reason, text: str = "") -> None:
        set_condition(status.conditions, type_, holds, why, text, run.metadata.generation, facts.clock.now)

    refusal = facts.refusal if status.waiting_since or status.queued_since else None
    if phase in ("Running", "Exhausted"):
        refusal = facts.quota.refusal
    if refusal:
        put("Admitted", False, refusal.reason, refusal.message)
    else:
        waits = status.start is None
        put("Admitted", not waits, reason if waits else Admission.ADMITTED, message if waits else "")
    set_for_phase(status.conditions, phase, reason, message, run.metadata.generation, facts.clock.now)
    paused_until = status.start and status.start.paused_until
    waits_until = (
        f"the agent waits for an extension until {show_time(paused_until, 'seconds')}" if paused_until else ""
    )
    put("Paused", bool(paused_until), text=waits_until)


def awaits_admission(run: BoundedRun) -> bool:
    """Whether the run waits for its ladder, or for room to extend. A queued run is woken by its line."""
    if run.status.queued_since:
        return False
    admitted = find(run.status.conditions, "Admitted")
    return run.status.phase in ("Pending", "Running") and (admitted is None or admitted.status == "False")


def absent_paths(run: BoundedRun) -> list[str]:
    """The protected paths that did not exist when the agent first started. Most are typing errors."""
    paths = run.spec.verify.protect if run.spec.verify else []
    return [path for path, digest in zip(paths, run.status.baseline or [], strict=False) if digest == ABSENT]


def _succeeded_without_a_call(run: BoundedRun) -> bool:
    status, record = run.status, run.status.provenance
    if not (run.spec.roles and status.start and status.start.outcome == "Completed"):
        return False
    may_have_called = (
        status.ledger.grants or status.ledger.unconfirmed or (status.children and status.children.asked)
    )
    was_refused = record.refused_calls or record.last_error
    was_served = any(use.role != UPSTREAM for use in record.models)
    return not (may_have_called or was_refused or was_served)


def _phase(run: BoundedRun, facts: Facts) -> tuple[Phase, str, str]:
    status, start = run.status, run.status.start
    if start and start.outcome == "Completed":
        return "Succeeded", Activity.VERIFIED if run.spec.verify else Activity.COMPLETED, _success(run, start)
    if status.exhaustion:
        return "Exhausted", status.exhaustion.reason, status.exhaustion.message
    if start and start.stage is not Stage.ENDED:
        if start.hit and start.stage < Stage.VERIFYING:
            return "Pending", Activity.RESUMING, f"waiting for the pod of start {start.number} to end"
        if facts.pod.queued and start.started_at is None and start.stop_asked_at is None:
            message = f"start {start.number}: Job {start.job} is suspended, as by a queue"
            return "Pending", Activity.QUEUED, message
        if facts.pod.lacks_room and start.stage < Stage.RUNNING:
            return "Pending", Activity.QUEUED, f"start {start.number}: {facts.pod.detail}"
        return "Running", *_activity(run, start, facts.pod)
    if run.spec.suspend:
        return "Suspended", Activity.SUSPENDED, "spec.suspend is set"
    if start and status.next_start_at:
        message = f"start {start.number}: {start.message}; next at {show_time(status.next_start_at)}"
        return "Pending", Activity.BACKING_OFF, message
    refusal = facts.refusal
    assert refusal, "a run that nothing holds back has been started"
    return "Pending", Activity.QUEUED if status.queued_since else refusal.reason, refusal.message


def _activity(run: BoundedRun, start: Start, pod: PodStatus) -> tuple[Activity, str]:
    if start.stage is Stage.VERIFYING:
        waits = ", once its Job is no longer suspended" if pod.queued else ""
        return Activity.VERIFYING, f"checking the work of start {start.number}{waits}"
    if start.stop_asked_at is not None:
        return Activity.STOPPING, f"waiting for {'the pod to end' if start.cancelled_at else 'a checkpoint'}"
    if start.evicted_at is not None:
        return Activity.STOPPING, f"the pod of start {start.number} is being taken away"
    if run.spec.is_external and start.stage is Stage.LAUNCHING:
        return Activity.STARTING, f"start {start.number}: {pod.detail or 'making the Secret for its token'}"
    if run.spec.is_external and start.stage is Stage.STARTING and not start.no_rung:
        return Activity.RUNNING, f"start {start.number} is ready for its first call"
    if start.stage is Stage.LAUNCHING or (start.stage < Stage.EXITED and pod.blocked_since is not None):
        return Activity.STARTING, f"start {start.number}: {pod.detail or 'waiting for its pod'}"
    if outage := outcomes.outage(start):
        return Activity.WAITING_FOR_RUNG, outage.message
    if waiting := next((grant.waiting for grant in run.status.ledger.grants if grant.waiting), None):
        return Activity.WAITING_FOR_BUDGET, waiting
    trouble = f", after {start.no_rung.reason}: {start.no_rung.message}" if start.no_rung else ""
    return Activity.RUNNING, f"start {start.number} is running{trouble}"


def _success(run: BoundedRun, start: Start) -> str:
    record, spent = run.status.provenance, run.status.spent
    calls = f"{record.refused_calls} refused, {record.cached_calls} cached"
    calls += f", {record.lower_rung_calls} on a lower rung"
    parts = [start.message, f"{units.count(spent.calls, 'call')} ({calls})"]
    if run.status.no_calls:
        parts.append(NO_CALLS)
    if unfinished := run.status.checkpoint and run.status.checkpoint.unfinished_episodes:
        more = f" and {len(unfinished) - _NAMED} more" if len(unfinished) > _NAMED else ""
        parts.append(f"unfinished episodes: {', '.join(unfinished[:_NAMED])}{more}")
    if unread := checkpoints.open_items(run):
        parts.append(f"{units.count(len(unread), 'inbox item')} not acknowledged")
    if start.pauses and any(item.reason == pause.CALL_DROPPED for item in run.status.evidence):
        parts.append("a paused call was dropped, so check that the agent made it again")
    if absent := absent_paths(run):
        parts.append(f"protected, but never there: {', '.join(absent)}")
    if unconfirmed := run.status.ledger.unconfirmed:
        parts.append(f"{units.show_usd(unconfirmed.pico_usd)} unconfirmed")
    return "; ".join(parts)
