"""What going on would cost in lost work. It is said wherever a person is told how to go on."""

from boundedrun.api import units
from boundedrun.api.fields import show_time
from boundedrun.api.run import BoundedRun
from boundedrun.core.budget import ledger


def describe(run: BoundedRun) -> str | None:
    """None if the run is not paused, and a new start would lose nothing."""
    start = run.status.start
    if start is None or not start.paused_until or run.spec.suspend:
        return from_zero(run)
    waits = (
        f"The agent is paused until {show_time(start.paused_until, 'seconds')}. "
        "Until then it can go on from the call that waits, with nothing paid twice."
    )
    return f"{waits} After that, it would start from zero." if from_zero(run) else waits


def from_zero(run: BoundedRun) -> str | None:
    """The warning for a run whose next start has nothing to go on from."""
    spec, checkpoint, spent = run.spec, run.status.checkpoint, ledger.spent(run.status.ledger)
    has_progress = spec.continues_session or (checkpoint is not None and checkpoint.sequence > 0)
    if has_progress or spec.is_external or not spent.calls:  # We do not start an agent that has no pod.
        return None
    cost = units.show_usd(spent.pico) if spent.pico else units.count(spent.calls, "call")
    files = ", with only its workspace" if spec.workspace else ""
    return (
        f"The agent saved no checkpoint, so a resume starts it from zero{files}, "
        f"and it may pay again for work that took {cost}."
    )
