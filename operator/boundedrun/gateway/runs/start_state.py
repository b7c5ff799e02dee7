"""What one replica has seen of one start, and the notes about it that go into status."""

import asyncio
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from boundedrun.api.ledger import MAX_RUNG_CHANGES, RungChange
from boundedrun.api.run import BoundedRun, Evidence
from boundedrun.api.start import Limit, Start
from boundedrun.api.units import clip
from boundedrun.core.handoff import inbox
from boundedrun.core.routing import gate, setbacks
from boundedrun.core.routing.choice import Skip
from boundedrun.core.routing.setbacks import Setback, Setbacks
from boundedrun.core.run.spending import Turns
from boundedrun.core.start import last_calls
from boundedrun.fleet.rungs import LiveRung
from boundedrun.gateway.inbound import Inbound
from boundedrun.gateway.limits.cache import Answer
from boundedrun.gateway.result import CallResult
from boundedrun.gateway.runs.conversation_state import ConversationState
from boundedrun.gateway.runs.ledger_writer import LedgerWriter
from boundedrun.providers.protocols import Protocol


class Conversation(NamedTuple):
    protocol: Protocol
    role: str
    transcript: str


@dataclass(eq=False)
class Try:
    """One of the identical calls that wait out a pause."""

    began_at: float
    retry: "Try | None" = None
    answer: Answer | None = None
    is_over: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(slots=True)
class Lasting:
    """What spans the gaps between a start's calls. It is small, and kept when an idle run is forgotten."""

    number: int
    conversation: ConversationState = field(default_factory=ConversationState)
    rung_away_since: dict[str, float] = field(default_factory=dict)
    has_unheard_answers: bool = False
    upstream_writes: int = field(default_factory=lambda: secrets.randbits(62))
    """Counted from anywhere, since the answers cached under an earlier count outlive this object."""


class StartState:
    """A call keeps the one that it began under, so if it outlives its start it leaves no mark on the next."""

    def __init__(self, run: BoundedRun, ledger: LedgerWriter, lasting: Lasting | None = None) -> None:
        self.number = run.status.start.number if run.status.start else 0
        self.lasting = lasting if lasting and lasting.number == self.number else Lasting(self.number)
        self.conversation = self.lasting.conversation
        self.setbacks = Setbacks()
        self.turns = Turns()
        self.with_provider: dict[CallResult, Inbound | None] = {}
        self.first_call_at: float | None = None
        self.open_calls = 0
        """Calls that are not yet noted as served or unserved."""
        self.cache_misses = 0
        """Turns of long conversations, in a row, that missed the provider's prompt cache."""
        self.longest_answer = 0
        self.held_calls: dict[int, list[Try]] = {}
        """By the digest of their request."""
        self.last_conversation: Conversation | None = None
        self._ledger = ledger
        self._serving = {change.role: change.to for change in run.status.provenance.rung_changes}
        self._changed_roles = set(self._serving)
        self._warned: set[str] = set()
        self._unserved: set[str] = set()
        """The roles whose last call is known to have gone unserved."""

    def see(self, run: BoundedRun) -> None:
        if start := run.status.start:
            self.setbacks.see(start)
            self._unserved.update(call.role for call in start.last_calls if call.unserved)

    def warn(self, reason: str, text: str) -> None:
        """Raises one Warning Event for each reason."""
        if reason not in self._warned:
            self._warned.add(reason)
            self._ledger.journal.evidence.append(Evidence(at=time.time(), text=text, reason=reason))

    def note_first_call(self, run: BoundedRun, now: float) -> None:
        """With no pod, this begins the wall time. It goes with the write that takes the first grant."""
        self.first_call_at = now

        def begin(_: BoundedRun, start: Start) -> None:
            start.started_at = start.started_at or now

        if run.spec.is_external and run.status.start and run.status.start.started_at is None:
            # `wrap` reads from this whether its command took part in a later start, so that must not wait.
            self._edit("first call", begin, at_once=self.number > 1)

    def note_hit(self, limit: Limit, pauses: int) -> None:
        """A write that comes late, or twice, must not undo an extension. So it names the pauses before it."""

        def hit(_: BoundedRun, start: Start) -> None:
            if start.hit is None and start.pauses == pauses:
                start.hit = limit

        self._edit("hit", hit)

    def note_gave_up(self, pauses: int, now: float) -> None:
        def gave_up(_: BoundedRun, start: Start) -> None:
            if start.hit and start.pauses == pauses:
                start.gave_up_at = start.gave_up_at or now

        self._edit("gave up", gave_up)

    def note_inbox_read(self, ids: list[str]) -> None:
        self._edit("inbox", lambda run, _: inbox.note_read(run, ids))

    def note_served(self, role: str) -> None:
        self._ledger.journal.served_at[self.number, role] = time.time()
        if role in self._unserved:  # until this is written, the start cannot succeed
            self._unserved.remove(role)
            self._ledger.write_now()

    def note_unserved(self, role: str, why: Limit) -> None:
        is_news = role not in self._unserved
        self._unserved.add(role)
        self._edit(
            f"{role} {why.reason}",
            lambda run, start: last_calls.note_unserved(start, run.spec, role, why),
            at_once=is_news,
        )

    def rung_away_since(self, role: str, now: float) -> float:
        """When a call first found a rung of this role away, if it has not served since. Else `now`."""
        return self.lasting.rung_away_since.get(role, now)

    def note_rung_away(self, role: str, now: float) -> None:
        self.lasting.rung_away_since.setdefault(role, now)

    def note_rung(self, role: str, label: str, skipped: Sequence[Skip]) -> None:
        """Records which rung has served a call."""
        journal = self._ledger.journal
        journal.lower_rung_calls += bool(skipped)
        if not any(skip.retry_at for skip in skipped):
            self.lasting.rung_away_since.pop(role, None)
        # A role's first call is news only if it had to step down.
        if self._serving.get(role, "" if skipped else label) != label:
            self._changed_roles.add(role)
            change = RungChange(at=time.time(), role=role, to=label, skipped=clip(gate.listing(skipped), 512))
            journal.rung_changes = [*journal.rung_changes, change][-MAX_RUNG_CHANGES:]
        self._serving[role] = label

    def has_changed_rung(self, rung: LiveRung) -> bool:
        """Whether another rung has served this role, and so may have written part of its conversations."""
        return rung.role in self._changed_roles or self._serving.get(rung.role, rung.label) != rung.label

    def note_setback(self, result: CallResult, setback: Setback, answered_at: float) -> None:
        revision, sent_at = result.rung.revision, result.sent_at or 0
        counted = self.setbacks.failed(revision, result.request_digest, sent_at, setback, answered_at)
        if counted.lost_answer:
            self._edit(revision, lambda _, start: setbacks.store_loss(start, revision, counted))

    def note_answer(self, revision: str, request_digest: int | None, sent_at: float) -> None:
        if self.setbacks.answered(revision, request_digest, sent_at):
            self._edit(revision, lambda _, start: setbacks.store_loss(start, revision, None))

    def _edit(self, key: str, edit: Callable[[BoundedRun, Start], None], *, at_once: bool = True) -> None:
        def if_still_open(run: BoundedRun) -> None:
            if (start := run.status.start) and start.number == self.number and start.outcome is None:
                edit(run, start)

        self._ledger.note(f"{self.number} {key}", if_still_open)
        if at_once:
            self._ledger.write_now()
