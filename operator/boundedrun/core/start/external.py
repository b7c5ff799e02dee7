"""A run with no template, whose agent is someone else's process: a Deployment, a CI job or `wrap`.

Such a run has no pod to look at. Its own spec and status say all that a pod would, so its starts go through
the same stages and are judged by the same rules as any other.
"""

from dataclasses import replace

from boundedrun.api.fields import Metadata
from boundedrun.api.run import BoundedRun
from boundedrun.api.start import Start
from boundedrun.core.start.facts import Facts, PodStatus

_SECRET_PREFIX = "boundedrun-token-"
_LONGEST_NAME = 253


def secret_name(run: Metadata) -> str:
    """It follows from the run's name, so that a Deployment's manifest can name it before the run exists."""
    name = _SECRET_PREFIX + run.name
    return name if len(name) <= _LONGEST_NAME else _SECRET_PREFIX + run.uid


def carry_over(run: BoundedRun, start: Start, earlier: Start | None) -> None:
    """The process outlives its starts, so its token and its name for the model stay valid."""
    start.job = ""
    if earlier and run.status.token_secret:
        start.launched, start.token_hash = True, earlier.token_hash
        if earlier.model and earlier.model.role in run.spec.roles:
            start.model = earlier.model


def observe(run: BoundedRun, start: Start, facts: Facts) -> Facts:
    """Puts the process where the pod would be. `facts.pod` comes in saying only whether the Secret exists."""
    if not (start.launched or facts.pod.exists):
        return facts
    run.status.token_secret = secret_name(run.metadata)
    report = run.spec.exit
    if report and report.start == start.number:
        ended = PodStatus(exists=True, exit_code=report.code, detail=f"exit code {report.code}")
        return replace(facts, pod=replace(ended, finished_at=facts.clock.now, result=report.result))
    # Nothing here can end the process. Its start ends without it, and its calls are refused until the next.
    was_extended = start.hit and start.stop_asked_at and not run.status.exhaustion
    return replace(facts, pod=PodStatus(exists=True, live=not (start.cancelled_at or was_extended)))
