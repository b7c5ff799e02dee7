"""A run or a batch, cut down to what a list shows. The console keeps one of these for each."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import NamedTuple

from boundedrun.api.batch import BATCH_UID, BoundedBatch, Counts
from boundedrun.api.fields import Json, Metadata
from boundedrun.api.reasons import Admission, Exhaustion
from boundedrun.api.run import ACKNOWLEDGED, BoundedRun
from boundedrun.api.units import clip
from boundedrun.cli.steering import run_state
from boundedrun.cli.views import budget
from boundedrun.core.batch import remedy as batch_remedy
from boundedrun.core.batch import totals
from boundedrun.core.batch.members import limits_of
from boundedrun.core.budget import spend
from boundedrun.core.budget.spend import Ceiling
from boundedrun.core.handoff import outlook, remedy

PHASES = ("Running", "Pending", "Exhausted", "Suspended", "Succeeded")

_TEXT_LENGTH = 300
_MENDED_BY_A_PERSON = set(Admission) - {Admission.ADMITTED, Admission.PROBING}
_RAN_OUT: dict[str, str] = {
    Exhaustion.COST: "Out of money",
    Exhaustion.TOKENS: "Out of tokens",
    Exhaustion.CALLS: "Out of calls",
    Exhaustion.WALL_TIME: "Out of time",
}


class Concern(IntEnum):
    """Why a person is needed, the most pressing first."""

    PAUSED = auto()  # Its agent's work is lost unless it is extended in time.
    EXHAUSTED = auto()
    BLOCKED = auto()
    NEAR_LIMIT = auto()


class Suggestion(NamedTuple):
    """What the command line would tell a user to type next."""

    verb: str
    amounts: Mapping[str, str]
    first: str
    aliases: Mapping[str, str] = {}
    is_for_items: bool = False


@dataclass(frozen=True, slots=True)
class Row:
    kind: str
    """`runs` or `batches`, as in the console's addresses."""
    namespace: str
    name: str
    uid: str
    created_at: float
    labels: Mapping[str, str]
    phase: str
    reason: str
    message: str
    goal: str
    ceilings: list[Ceiling]
    ticking_since: float | None
    """When the wall time in `ceilings` was read, if its clock is running."""
    concern: Concern | None
    suggestion: Suggestion | None
    is_suspended: bool
    paused_until: float | None = None
    parent_uid: str | None = None
    counts: Counts | None = None
    warning: str | None = None
    """Set if another start would have to do the work again."""

    @property
    def state(self) -> str:
        return "Paused" if self.paused_until else self.phase

    @property
    def batch_uid(self) -> str | None:
        return self.labels.get(BATCH_UID)

    @property
    def headline(self) -> str | None:
        """The reason in plain words, where the status's own message is arithmetic."""
        return _RAN_OUT.get(self.reason)

    @property
    def bars(self) -> dict[str, "Bar"]:
        since = round((time.time() - self.ticking_since) * 1000) if self.ticking_since else 0
        now = [c._replace(spent=c.spent + since) if c.field == "wallTime" else c for c in self.ceilings]
        return {c.field: _bar(c, self) for c in sorted(now, key=lambda c: c.field != "costUSD")}

    @property
    def tightest(self) -> "Bar":
        """The ceiling that was hit, or else the one that is nearest."""
        return max(self.bars.values(), key=lambda bar: (bar.tone == "bad", bar.percent or 0))

    def matches(self, words: list[str]) -> bool:
        labels = " ".join(f"{key}={value}" for key, value in self.labels.items())
        text = f"{self.namespace}/{self.name} {self.reason} {self.goal} {labels}".lower()
        return all(word in text for word in words)


class Bar(NamedTuple):
    label: str
    used: str
    limit: str | None
    percent: float | None
    tone: str


def _bar(ceiling: Ceiling, row: Row) -> Bar:
    show = "{:,}".format if ceiling.field == "calls" else ceiling.show
    label, used = budget.LABELS[ceiling.field], show(budget.rounded_down(ceiling))
    if not ceiling.is_set:
        return Bar(label, used, None, None, "calm")
    share = budget.share_of(ceiling)
    tone = "bad" if row.reason == ceiling.reason else "warn" if share >= 0.8 else "busy"
    tone = "calm" if row.phase == "Succeeded" else tone
    return Bar(label, used, show(ceiling.limit), min(share, 1) * 100, tone)


def read_run(raw: Json) -> Row:
    return of_run(BoundedRun.model_validate(raw), time.time())


def of_run(run: BoundedRun, now: float) -> Row:
    status, start = run.status, run.status.open_start
    is_ticking = start and start.started_at and not start.clock_stopped_at
    paused_until = start.paused_until if start and run_state.is_paused(run) else None
    found = remedy.find(run, now)
    concern = Concern.PAUSED if paused_until else _concern(run)
    return Row(
        "runs",
        **_identity(run.metadata),
        phase=status.phase,
        reason=status.reason,
        message=_message(run, concern),
        goal=clip(run.spec.goal, _TEXT_LENGTH),
        ceilings=spend.ceilings(run, now),
        ticking_since=now if is_ticking else None,
        concern=concern,
        suggestion=_suggestion(run, found) if found and found.possible else None,
        is_suspended=run.spec.suspend,
        paused_until=paused_until,
        parent_uid=run.spec.parent.uid if run.spec.parent else None,
        warning=outlook.from_zero(run),
    )


def _suggestion(run: BoundedRun, found: remedy.Remedy) -> Suggestion:
    amounts = _additions(found.budget, run_state.ceilings_by_field(run))
    return Suggestion(run_state.next_verb(run, found), amounts, found.first, found.aliases)


def _batch_suggestion(batch: BoundedBatch) -> Suggestion | None:
    if (found := batch_remedy.find(batch)) is None:
        return None
    if batch.spec.suspend or not (found.total or found.each):
        return Suggestion("resume", _additions(found.total, totals.limits(batch)), found.first)
    if found.total:
        return Suggestion("extend", _additions(found.total, totals.limits(batch)), found.first)
    amounts = _additions(found.each, limits_of(batch.spec.run.budget))
    return Suggestion("extend", amounts, found.first, is_for_items=True)


def _additions(new: Mapping[str, int], old: Mapping[str, int]) -> dict[str, str]:
    return {field: run_state.typed(field, limit - old[field]) for field, limit in new.items()}


def read_batch(raw: Json) -> Row:
    raw = raw | {"spec": raw["spec"] | {"items": []}}  # There may be ten thousand, and no list shows them.
    return of_batch(BoundedBatch.model_validate(raw), time.time())


def of_batch(batch: BoundedBatch, now: float) -> Row:
    status, concern = batch.status, _concern(batch)
    return Row(
        "batches",
        **_identity(batch.metadata),
        phase=status.phase,
        reason=status.reason,
        message=_message(batch, concern),
        goal=clip(batch.spec.run.goal, _TEXT_LENGTH),
        ceilings=totals.ceilings(batch, now),
        ticking_since=now if status.running_since else None,
        concern=concern,
        suggestion=_batch_suggestion(batch),
        is_suspended=batch.spec.suspend,
        counts=status.counts,
    )


def _identity(metadata: Metadata) -> Json:
    named = {field: getattr(metadata, field) for field in ("namespace", "name", "uid", "labels")}
    return named | {"created_at": metadata.creation_timestamp}


def _concern(subject: BoundedRun | BoundedBatch) -> Concern | None:
    status = subject.status
    if status.phase == "Exhausted":
        return None if ACKNOWLEDGED in subject.metadata.annotations else Concern.EXHAUSTED
    if status.phase == "Pending" and status.reason in _MENDED_BY_A_PERSON:
        return Concern.BLOCKED
    return Concern.NEAR_LIMIT if status.phase == "Running" and status.near_limit else None


def _message(subject: BoundedRun | BoundedBatch, concern: Concern | None) -> str:
    near = subject.status.near_limit
    return clip(
        near.message if near and concern is Concern.NEAR_LIMIT else subject.status.message, _TEXT_LENGTH
    )
