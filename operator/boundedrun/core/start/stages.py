"""One start, from its Job to its outcome: run, stop, exit, verify."""

from boundedrun.api import units
from boundedrun.api.reasons import Exhaustion
from boundedrun.api.run import MAX_VERIFY_OUTPUT, BoundedRun, VerifyResult
from boundedrun.api.run_spec import Verify
from boundedrun.api.start import MAX_REPLACED_PODS, Limit, Stage, Start
from boundedrun.core.budget import exhaustion, ledger, spend
from boundedrun.core.start import external, outcomes, pause, verify_pod
from boundedrun.core.start.facts import Clock, Facts, PodStatus
from boundedrun.core.start.outcomes import Ending

_EXIT_AFTER_STOP_SECONDS = 2
_GRACE_AFTER_RESUME_SECONDS = 5
_LAST_FLUSH_SECONDS = 3
_LOST_POD_SECONDS = 60


def job_name(run: BoundedRun, number: int) -> str:
    """Short enough for a label, with `-verify` added. The UID keeps a run made again under its name apart."""
    stem = run.metadata.name[:38].replace(".", "-").rstrip("-")
    return f"{stem}-{run.metadata.uid[:8]}-{number}"


def begin(run: BoundedRun, facts: Facts) -> None:
    status, now = run.status, facts.clock.now
    earlier = status.start
    number = earlier.number + 1 if earlier else 1
    status.start = Start(
        number=number,
        job=job_name(run, number),
        created_at=now,
        token_hash=facts.token_hash(number),
        model=facts.model,
        wall_seconds_before=spend.wall_seconds(run, now),
    )
    if run.spec.is_external:
        external.carry_over(run, status.start, earlier)
    status.waiting_since = status.queued_since = status.next_start_at = None
    verify_pod.follow_spec(run)


def follow(run: BoundedRun, start: Start, facts: Facts) -> None:
    """Moves an open start on by as many stages as the facts allow."""
    if start.stage < Stage.EXITED:
        _record_pod(run, start, facts)
        _enforce_limits(run, start, facts)
        if not pause.follow(run, start, facts):
            _stop_if_asked(run, start, facts)
        _record_exit(start, facts.pod, facts.clock)
        if start.exited_at is not None:
            run.status.result = facts.pod.result
    if start.stage < Stage.EXITED:
        return
    if start.hit and start.stop_asked_at is None:  # A call that outlived the agent has hit a limit.
        start.stop_asked_at = facts.clock.now
        exhaustion.exhaust(run, start.hit, facts.clock.now)
    if start.stage is Stage.VERIFYING and run.spec.verify:
        _follow_verify(run, start, run.spec.verify, facts)
    elif not facts.reported and run.spec.needs_ladder and not start.hit:
        return
    elif not run.status.ledger.grants or facts.clock.passed((start.exited_at or 0) + _LAST_FLUSH_SECONDS):
        if not outcomes.should_verify(run, start):
            outcomes.record(run, start, outcomes.without_verify(start), facts)
        elif not ledger.has_children_under_way(run.status.ledger):
            # Until now, a child could have changed the work under the check.
            start.verify_created_at = facts.clock.now


def verify_is_late(check: Verify, pod: PodStatus, clock: Clock) -> bool:
    if pod.started_at is None:
        return pod.timed_out
    deadline = pod.started_at + check.timeout
    return clock.passed(deadline + 1) if pod.finished_at is None else pod.finished_at > deadline


def _record_pod(run: BoundedRun, start: Start, facts: Facts) -> None:
    pod = facts.pod
    start.launched = start.launched or pod.exists
    if start.pod is None and pod.pod:
        start.pod, start.pod_named_at = pod.pod, facts.clock.now
    if not start.launched:  # Tokens are derived in memory, so a restarted operator makes a new one.
        start.token_hash = facts.token_hash(start.number)
    _copy_verify_template(run, start, pod)
    # Only the pod's own deletion counts. The watch may show its Job gone before it shows a clean exit.
    is_leaving = pod.lost and pod.should_be_gone_at is not None
    if is_leaving and not (start.stop_asked_at or start.hit or start.stop_heard_at):
        start.evicted_at = start.evicted_at or facts.clock.now
    if start.started_at is None:
        # A pod that reached the Job's deadline while the operator was away is charged from the start.
        could_run = start.pod or run.spec.is_bound_to_a_node
        start.started_at = pod.started_at or (start.created_at if pod.timed_out and could_run else None)


def _copy_verify_template(run: BoundedRun, start: Start, pod: PodStatus) -> None:
    if not start.launched or run.status.verify_pod is None:
        verify_pod.follow_spec(run)
    checkpoint = run.status.checkpoint
    was_heard_from = start.last_calls or (checkpoint and checkpoint.start == start.number)
    if pod.main_began or (pod.lost and was_heard_from):
        verify_pod.fix(run)


def _enforce_limits(run: BoundedRun, start: Start, facts: Facts) -> None:
    if start.clock_stopped_at is not None:
        return
    clock, pod = facts.clock, facts.pod
    until = pod.finished_at or max(clock.now, start.hit.at if start.hit else 0)
    if start.hit and pause.is_paused(run, clock.now):  # It has been waiting since, however late we see it.
        until = start.hit.at
    if start.started_at is not None:
        allowed = max(spend.wall_limit(run), run.status.ledger.wall_seconds) - start.clock_offset
        until = min(until, start.started_at + allowed)
        clock.wake_at(start.started_at + spend.wall_limit(run) - start.clock_offset)
    asked_at = start.pod_named_at or start.created_at
    what = "the token's Secret" if run.spec.is_external else "the agent's pod"
    stuck = _stuck(run, start, what, asked_at, start.launched, facts)
    if limit := start.hit or exhaustion.passed_limit(run, until) or stuck:
        exhaustion.exhaust(run, limit.model_copy(update={"at": clock.now}), until)


def _stuck(
    run: BoundedRun, start: Start, what: str, asked_at: float, launched: bool, facts: Facts
) -> Limit | None:
    pod, timeout = facts.pod, run.spec.start_timeout
    if pod.queued or pod.lacks_room:
        return _queued_too_long(run, start, what, facts)
    if start.queued_since is not None:
        start.queued_since, start.dequeued_at = None, facts.clock.now
    # Until the Job exists, `detail` is why making it failed. A Job that we have yet to try is not stuck.
    since = pod.blocked_since if launched else (asked_at if pod.detail else None)
    if refusal := (pod.refused and pod.detail) if launched else facts.job_refused:
        message = f"{what} was refused: {refusal}"
    elif since is not None and facts.clock.passed(max(since, asked_at, start.dequeued_at or 0) + timeout):
        message = f"{what} did not start within {units.show_duration(timeout)}: {pod.detail}"
    else:
        return None
    return Limit(reason=Exhaustion.START_FAILED, message=message, at=facts.clock.now)


def _queued_too_long(run: BoundedRun, start: Start, what: str, facts: Facts) -> Limit | None:
    start.queued_since, timeout = start.queued_since or facts.clock.now, run.spec.queue_timeout
    if not facts.clock.passed(start.queued_since + timeout):
        return None
    why = "its Job is suspended, as by a queue" if facts.pod.queued else facts.pod.detail
    message = f"{what} did not get its turn within {units.show_duration(timeout)}: {why}"
    return Limit(reason=Exhaustion.START_FAILED, message=message, at=facts.clock.now)


def _stop_if_asked(run: BoundedRun, start: Start, facts: Facts) -> None:
    """Gives the agent time to save a checkpoint, and then cancels its pod."""
    if start.stage is Stage.CANCELLED:
        return
    if not (run.spec.suspend or start.hit or (start.stop_heard_at and not start.evicted_at)):
        start.stop_asked_at = None
        return
    start.stop_asked_at = start.stop_asked_at or facts.clock.now
    cancel_at = start.stop_asked_at + run.spec.grace_period
    if start.stop_heard_at:
        cancel_at = min(cancel_at, start.stop_heard_at + _EXIT_AFTER_STOP_SECONDS)
    if start.hit and not run.status.exhaustion:
        cancel_at = min(cancel_at, start.stop_asked_at + _GRACE_AFTER_RESUME_SECONDS)
    if start.started_at is None or (start.hit and start.hit.reason == Exhaustion.START_FAILED):
        cancel_at = start.stop_asked_at
    else:  # The grace period never extends the wall time.
        cancel_at = min(cancel_at, start.started_at + spend.wall_limit(run) - start.clock_offset)
    if facts.pod.exit_code is None and facts.clock.passed(cancel_at):
        start.cancelled_at = facts.clock.now


def _record_exit(start: Start, pod: PodStatus, clock: Clock) -> None:
    if start.stage is Stage.LAUNCHING:
        return
    if not _is_over(pod, start.cancelled_at or pod.finished_at, clock):
        return
    if pod.queued and pod.lost and start.stop_asked_at is None:
        _wait_for_the_next_pod(start, pod.finished_at or clock.now)
        return
    start.exited_at, start.killed, start.paused_until = clock.now, pod.killed, None
    start.exit_code = None if pod.lost or start.evicted_at else pod.exit_code
    start.clock_stopped_at = start.clock_stopped_at or pod.finished_at or clock.now
    start.message = "the pod was deleted" if start.evicted_at and not pod.lost else pod.detail


def _wait_for_the_next_pod(start: Start, ended_at: float) -> None:
    """A suspended Job deletes its pod, and makes another when it is resumed. So the start goes on."""
    start.wall_seconds_before += spend.start_seconds(start, ended_at)
    start.paused_seconds = 0
    start.replaced_pods = [*start.replaced_pods, *filter(None, [start.pod])][-MAX_REPLACED_PODS:]
    start.pod = start.pod_named_at = start.started_at = start.evicted_at = start.stop_heard_at = None


def _is_over(pod: PodStatus, stopped_at: float | None, clock: Clock) -> bool:
    """A pod on a lost node never reports its end. Its token dies with the start, so we can move on."""
    due = pod.should_be_gone_at or (stopped_at and stopped_at + pod.grace)
    return not pod.live or bool(due and clock.passed(due + _LOST_POD_SECONDS))


def _follow_verify(run: BoundedRun, start: Start, check: Verify, facts: Facts) -> None:
    pod, clock = facts.pod, facts.clock
    start.verify_launched = start.verify_launched or pod.exists
    asked_at = start.verify_created_at or 0
    if limit := _stuck(run, start, "the verify pod", asked_at, start.verify_launched, facts):
        limit.message += verify_pod.note_on_edits(run)
        exhaustion.exhaust(run, limit, clock.now)
        outcomes.record(run, start, Ending("NeverStarted", limit.message), facts)
        return
    late = verify_is_late(check, pod, clock)
    stopped_at = (pod.started_at or 0) + check.timeout if late else pod.finished_at
    if not start.verify_launched or not _is_over(pod, stopped_at, clock):
        return
    if pod.lost and not late:
        _verify_again(run, start, facts)
        return
    passed = pod.exit_code == 0 and not (late or pod.killed)
    run.status.verify = VerifyResult(
        start=start.number, passed=passed, output=facts.verify_output[-MAX_VERIFY_OUTPUT:]
    )
    why = f"took longer than {units.show_duration(check.timeout)}" if late else pod.detail
    if passed:
        ending = Ending("Completed", "exit code 0, and verify passed")
    else:
        ending = outcomes.after_failed_verify(start, why + verify_pod.note_on_edits(run))
    outcomes.record(run, start, ending, facts)


def _verify_again(run: BoundedRun, start: Start, facts: Facts) -> None:
    """The agent's work is done and paid for, so only the check is repeated."""
    if run.status.evictions + 1 >= outcomes.MAX_EVICTIONS:
        outcomes.record(run, start, Ending("Evicted", f"verify: {facts.pod.detail}"), facts)
        return
    run.status.evictions += 1
    start.verify_evictions += 1
    start.verify_created_at, start.verify_launched = facts.clock.now, False
