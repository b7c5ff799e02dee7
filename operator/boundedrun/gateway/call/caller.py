"""Who a call is made for, whether they may still make it, and how it ended for them."""

import time
from collections.abc import Mapping, Sequence

from boundedrun.api import units
from boundedrun.api.reasons import Exhaustion, Unserved
from boundedrun.api.run import BoundedRun
from boundedrun.api.start import Limit, Start
from boundedrun.core.budget import shortfall, spend
from boundedrun.core.budget.local_ledger import Short
from boundedrun.core.routing.choice import Skip
from boundedrun.core.start import last_calls, pause
from boundedrun.fleet.rungs import LiveRung
from boundedrun.gateway import refusals
from boundedrun.gateway.inbound import Inbound
from boundedrun.gateway.limits.memory import RESERVATION, Reservation
from boundedrun.gateway.recording.exchanges import Exchange
from boundedrun.gateway.refusals import Refusal
from boundedrun.gateway.result import CallResult
from boundedrun.gateway.runs.session import Session, current_start
from boundedrun.gateway.runs.start_state import Try


class Caller:
    """One request from a start's pod. A refusal that ends the start is in status before the pod hears it."""

    may_use_kept_back = False

    def __init__(self, session: Session, digest: str, inbound: Inbound | None) -> None:
        self.digest, self.inbound = digest, inbound
        self.document, self.ledger, self.state = session.document, session.ledger, session.start_state
        self.claims, self.hints, self.writes = session.claims, session.hints, session.writes
        self.headers: Mapping[str, str] = inbound.http.headers if inbound else {}
        self.role = last_calls.NO_ROLE
        self.tools: tuple[str, ...] = ()
        """The tools whose results the request brings."""
        self.turn_digest: int | None = None
        """A digest of those tools' calls and results, or else of the whole request."""
        self.exchange: Exchange | None = None
        """Set if the run keeps its prompts and answers."""
        self.refused_for: str | None = None
        self.in_flight: CallResult | None = None
        """Set while a provider has the request."""
        self.passed_on: tuple[Unserved, str] | None = None
        """Set if the response is a provider's own error: why the call counts as unserved."""
        self.shares_answer_with: Try | None = None
        """Set if this call is the retry of a paused one that still waits."""

    @property
    def run(self) -> BoundedRun:
        return self.document.value

    @property
    def start(self) -> Start | None:
        """None once the start is over, and its token with it."""
        return None if self.document.is_gone else current_start(self.run, self.digest)

    @property
    def can_pause(self) -> bool:
        start = self.start
        return start is not None and pause.is_possible(self.run, start)

    @property
    def reservation(self) -> Reservation | None:
        return self.inbound.http[RESERVATION] if self.inbound else None

    @property
    def has_hung_up(self) -> bool:
        return self.inbound is not None and self.inbound.client_is_gone

    @property
    def is_streaming(self) -> bool:
        return self.inbound is not None and self.inbound.has_output

    def begin_result(self, rung: LiveRung, protocol: str, skipped: Sequence[Skip]) -> CallResult:
        return CallResult(
            self.run.metadata, self.state.number, rung, protocol, skipped, time.time(), self.headers
        )

    async def check(self, now: float) -> Refusal | None:
        start, state = self.start, self.state
        if start is None:
            return refusals.unauthorized()
        if start.hit:
            return refusals.stopped(start.hit.reason, start.hit.message)
        if start.stop_heard_at or start.cancelled_at or start.exited_at:
            return refusals.stopped("Stopped", "this start has been told to stop")
        # The first call stands in for the pod's own timestamp while the operator has not reported it.
        if state.first_call_at is None:
            state.note_first_call(self.run, now)
        allowed = self.run.status.ledger.wall_seconds
        if start.clock_offset + now - (start.started_at or state.first_call_at or now) < allowed:
            return None
        message = f"budget.wallTime is used up: {units.show_duration(allowed)}"
        limit = Limit(reason=Exhaustion.WALL_TIME, message=message, at=now, ceiling=round(allowed * 1000))
        return await self.stop(limit)

    async def stop(self, limit: Limit) -> Refusal:
        return await self._record(limit) or refusals.stopped(limit.reason, limit.message)

    async def fall_short(self, short: Short, cause: str = "") -> Refusal:
        limit = self._limit_for(short, cut=False)
        limit.message += cause and f"; {cause}"
        return await self.stop(limit)

    async def record_cut(self, short: Short) -> Refusal | None:
        """A start that will go on must not be left to take a part of an answer for the whole."""
        limit = self._limit_for(short, cut=True)
        return await (self.stop(limit) if self.can_pause else self._record(limit))

    def note_refusal(self, refusal: Refusal) -> None:
        self.ledger.journal.refused_calls += 1
        self.refused_for = refusal.reason
        if refusal.counts_as:
            self.note_unserved(refusal.counts_as, str(refusal), time.time())

    def note_unserved(self, reason: Unserved, message: str, at: float) -> None:
        role = last_calls.REJECTED if reason == Unserved.REQUESTS_REFUSED else self.role
        self.state.note_unserved(role, Limit(reason=reason, message=message, at=at))

    async def _record(self, limit: Limit) -> Refusal | None:
        start = self.start
        self.state.note_hit(limit, start.pauses if start else 0)
        return await self.ledger.flushed()

    def _limit_for(self, short: Short, *, cut: bool) -> Limit:
        now = time.time()
        ceiling = spend.ceiling_for(self.run, short.reason, now)
        assert ceiling
        field, show = f"budget.{ceiling.field}", ceiling.show
        message = (
            f"{field} of {show(short.ceiling)} could pay for only part of an answer"
            if cut
            else f"{field} has {show(short.left)} of {show(short.ceiling)} left; "
            f"the next call may need {show(short.needed_of_ceiling)}{shortfall.breakdown(short)}"
        )
        if (lost := self.ledger.unconfirmed).tokens:
            amounts = f"{units.show_tokens(lost.tokens)} tokens and {units.show_usd(lost.pico)}"
            message += f" ({amounts} of the spend are unconfirmed: worst cases, charged where no usage came)"
        needed = short.needed.stored()
        return Limit(reason=short.reason, message=message, at=now, ceiling=short.ceiling, needed=needed)
