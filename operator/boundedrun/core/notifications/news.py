"""The news that a status calls for. Like Events, it is read off the status, and not off its changes."""

from boundedrun.api.batch import BoundedBatch
from boundedrun.api.fields import Line, Metadata, Model, Paragraph, Time
from boundedrun.api.ladder import NewsKind
from boundedrun.api.run import BoundedRun, Handoff
from boundedrun.api.start import Limit
from boundedrun.core import conditions

_SHOWN_ITEMS = 8


class Details(Model):
    """The words of a tenant or its agent. They go only to recipients that select the tenant's namespace."""

    goal: Paragraph
    message: Paragraph
    done: list[Line] = []
    remaining: list[Line] = []


class News(Model):
    event: NewsKind
    at: Time
    kind: str
    namespace: str
    name: str
    uid: str
    reason: str
    spent: str
    next: str
    """The command to run next."""
    details: Details | None = None

    @property
    def mark(self) -> str:
        """Tells this news from any other of the same object."""
        return f"{self.event}@{self.at:.3f}"


def of_run(run: BoundedRun) -> News | None:
    """An item or a child makes no news, since its batch or parent does for them all."""
    history = run.status.history
    return None if run.spec.parent else _of(run, run.spec.goal, history[-1].ended_at if history else 0)


def of_batch(batch: BoundedBatch) -> News | None:
    success = conditions.find(batch.status.conditions, "Succeeded")
    return _of(batch, batch.spec.run.goal, success.last_transition_time if success else 0)


def _of(subject: BoundedRun | BoundedBatch, goal: str, ended_at: float) -> News | None:
    status, columns = subject.status, subject.status.columns
    event: NewsKind
    if status.phase == "Succeeded":
        event, why = "Succeeded", Limit(reason=status.reason, message=status.message, at=ended_at)
    elif status.exhaustion:
        event, why = "Exhausted", status.exhaustion
    elif status.near_limit:
        event, why = "NearLimit", status.near_limit
    else:
        return None
    spent = f"cost {columns.cost}, tokens {columns.tokens}, time {columns.time}" if columns else "nothing"
    return _news(type(subject).__name__, subject.metadata, event, why, goal, spent, status.handoff)


def _news(
    kind: str, about: Metadata, event: NewsKind, why: Limit, goal: str, spent: str, handoff: Handoff | None
) -> News:
    details = Details(goal=goal, message=why.message)
    if handoff:
        details.done, details.remaining = _first_few(handoff.done), _first_few(handoff.remaining)
    return News(
        event=event,
        at=why.at,
        kind=kind,
        namespace=about.namespace,
        name=about.name,
        uid=about.uid,
        reason=why.reason,
        spent=spent,
        next=handoff.next if handoff else f"boundedrun status {about.name} -n {about.namespace}",
        details=details,
    )


def _first_few(items: list[str]) -> list[str]:
    return items if len(items) <= _SHOWN_ITEMS else [*items[: _SHOWN_ITEMS - 1], "and more, in the handoff"]
