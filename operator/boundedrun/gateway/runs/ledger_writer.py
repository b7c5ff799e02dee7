"""Keeps a run's local ledger in step with the stored one, and queues the calls that it cannot pay yet."""

import asyncio
import logging
import secrets
import time
from collections import deque
from collections.abc import Callable, Sized
from typing import Any, NamedTuple

from boundedrun.api.run import BoundedRun
from boundedrun.core.budget import write_pace
from boundedrun.core.budget.amount import NOTHING, Amount
from boundedrun.core.budget.local_ledger import Ask, Hold, LocalLedger, Short
from boundedrun.core.run.journal import Journal
from boundedrun.gateway import refusals
from boundedrun.gateway.refusals import Refusal
from boundedrun.kube.documents import Document, Gone
from boundedrun.kube.errors import ApiError
from boundedrun.runtime.tasks import Tasks, nap

log = logging.getLogger(__name__)

FLUSH_SECONDS = write_pace.QUICKEST_SECONDS
IDLE_SECONDS = 30
WAIT_SECONDS = 120
OUTAGE_PATIENCE_SECONDS = 30
"""How long a call waits for an API server that is away. That outlasts a restart or a change of leader."""
_BETWEEN_WRITES_SECONDS = 0.005

Fact = Callable[[BoundedRun], None]


def _now() -> float:
    return asyncio.get_running_loop().time()


class _Waiter(NamedTuple):
    ask: Ask
    answer: asyncio.Future[Hold | Short | Refusal]
    since: float


class _Report(NamedTuple):
    grant_id: str
    number: int
    journal: Journal


class LedgerWriter:
    def __init__(
        self, document: Document[BoundedRun], replica: str, tasks: Tasks, spending_runs: Sized = ()
    ) -> None:
        self.local_ledger = LocalLedger(replica, secrets.token_hex(6))
        self._journal = Journal()
        self._document, self._tasks = document, tasks
        self._waiters: deque[_Waiter] = deque()
        self._facts: dict[str, Fact] = {}
        self._report: _Report | None = None
        self._reports = 0
        self._listeners: list[asyncio.Future[Refusal | None]] = []
        self._wake = asyncio.Event()
        self._writer: asyncio.Task[None] | None = None
        self._finishing = self._is_closing = False
        self._spending_runs = spending_runs
        self._pace: float = FLUSH_SECONDS
        self.used_at = self._written_at = _now()

    @property
    def journal(self) -> Journal:
        """What is noted here reaches status with the next write."""
        self._keep_writing()
        return self._journal

    @property
    def unconfirmed(self) -> Amount:
        return Amount.of(self._document.value.status.ledger.unconfirmed).plus(self._journal.unconfirmed)

    @property
    def is_closed(self) -> bool:
        return self._writer is None

    @property
    def has_unwritten(self) -> bool:
        return bool(self._facts or self._report or self._journal)

    @property
    def left(self) -> Amount:
        return self.local_ledger.left

    def plan(self, ask: Ask) -> Hold | Short:
        return self.local_ledger.plan(ask)

    def see(self, run: BoundedRun) -> None:
        start, was_finishing = run.status.start, self._finishing
        self.local_ledger.see(run.status.ledger)
        self._pace = write_pace.seconds_between(run, len(self._spending_runs), time.time())
        # Once no more calls are expected, the grant should go back.
        self._finishing = self._is_closing or start is None or bool(start.exited_at or start.hit)
        if self._finishing and not was_finishing and self.has_unwritten:
            self.write_now()
        self._serve_waiters()

    async def reserve(self, ask: Ask) -> Hold | Short | Refusal:
        self.used_at = _now()
        plan = self.local_ledger.plan(ask)
        if isinstance(plan, Short) or (not self._waiters and self.local_ledger.take(plan)):
            return plan
        answer: asyncio.Future[Hold | Short | Refusal] = asyncio.get_running_loop().create_future()
        self._waiters.append(_Waiter(ask, answer, self.used_at))
        self._serve_waiters()
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                return await answer
        except (TimeoutError, asyncio.CancelledError) as error:
            if not answer.cancelled() and isinstance(hold := answer.result(), Hold):
                self.settle(hold, NOTHING)
            self._serve_waiters()
            if isinstance(error, TimeoutError):
                return refusals.budget_held()
            raise

    def settle(self, hold: Hold, charge: Amount) -> None:
        self.local_ledger.settle(hold, charge)
        self.used_at = _now()
        self._keep_writing()
        self._serve_waiters()

    def note(self, key: str, fact: Fact) -> None:
        """Applies `fact` at the next write, in place of any unwritten one with this key. It may run twice."""
        self._facts[key] = fact
        self._keep_writing()

    async def flushed(self) -> Refusal | None:
        """Waits until everything noted so far is in status. If that fails, the writing still goes on."""
        listener: asyncio.Future[Refusal | None] = asyncio.get_running_loop().create_future()
        self._listeners.append(listener)
        self.write_now()
        return await listener

    async def close(self) -> None:
        self._finishing = self._is_closing = True
        if self._writer:
            self._wake.set()
            await asyncio.wait([self._writer])

    def _serve_waiters(self) -> None:
        """First come, first served, so that a large call is not starved by small ones."""
        local_ledger = self.local_ledger
        while self._waiters:
            ask, answer, _ = self._waiters[0]
            if not answer.done():
                plan = local_ledger.plan(ask)
                if isinstance(plan, Hold) and not local_ledger.take(plan):
                    if local_ledger.needs_write_for(plan):
                        self.write_now()
                    return
                answer.set_result(plan)
            self._waiters.popleft()
        should_give_back = local_ledger.is_stored and (self._finishing or local_ledger.others_wait)
        if should_give_back and (local_ledger.has_unheld or self._may_close()):
            self.write_now()

    def _may_close(self) -> bool:
        if self._waiters or self.local_ledger.held != NOTHING:
            return False
        is_idle = _now() - self.used_at > max(IDLE_SECONDS, 2 * self._pace)
        return self._finishing or self.local_ledger.others_wait or is_idle

    def write_now(self) -> None:
        self._wake.set()
        self._keep_writing()

    def _keep_writing(self) -> None:
        if self._writer is None:
            self._writer = self._tasks.spawn(self._write_until_closed())

    def _owes_ledger(self) -> bool:
        return bool(self.local_ledger.is_open or self._waiters or self._report or self._journal)

    async def _write_until_closed(self) -> None:
        try:
            while self._owes_ledger() or self._facts or self._listeners:
                if not (await nap(self._wake, FLUSH_SECONDS) or self._is_due()):
                    continue
                await asyncio.sleep(_BETWEEN_WRITES_SECONDS if await self._write() else FLUSH_SECONDS / 2)
        except Gone:
            self._refuse(self._listeners, refusals.unauthorized, 0)
        finally:
            self._writer = None

    def _is_due(self) -> bool:
        """Spend alone waits for the fleet's pace. Anything else that status should say goes now."""
        has_more = self._facts or self._waiters or self._report or self._journal.has_news or self._may_close()
        return bool(has_more) or _now() - self._written_at + FLUSH_SECONDS > self._pace

    async def _write(self) -> bool:
        facts, listeners = dict(self._facts), list(self._listeners)
        try:
            await self._document.update(lambda run: self._draft(run, facts))
        except ApiError as error:
            self._wake.set()
            log.warning("the ledger of %s was not written: %s", self._document.value.metadata.name, error)
            self._refuse(listeners, refusals.ledger_away, OUTAGE_PATIENCE_SECONDS)
            return False
        self.local_ledger.confirm()
        self._report, self._written_at = None, _now()
        self._facts = {key: fact for key, fact in self._facts.items() if facts.get(key) is not fact}
        for listener in listeners:
            self._listeners.remove(listener)
            if not listener.done():
                listener.set_result(None)
        self._serve_waiters()
        return True

    def _draft(self, run: BoundedRun, facts: dict[str, Fact]) -> None:
        for fact in facts.values():
            fact(run)
        local_ledger, ledger = self.local_ledger, run.status.ledger
        if self._report and self._report.grant_id != local_ledger.grant_id:
            self._report = None  # the write that closed its grant stored it
        if not self._owes_ledger():
            return
        plans = (local_ledger.plan(ask) for ask, answer, _ in self._waiters if not answer.done())
        closing = self._may_close()
        wanted = (plan for plan in plans if isinstance(plan, Hold))
        spare, unhurried = not (closing or self._finishing), self._pace > FLUSH_SECONDS
        grant = local_ledger.propose(ledger, wanted, _now(), spare=spare, unhurried=unhurried)

        if self._report is None and self._journal:
            self._reports += 1
            self._report, self._journal = (
                _Report(local_ledger.grant_id, self._reports, self._journal),
                Journal(),
            )
        if self._report and grant.reports < self._report.number:
            grant.reports = self._report.number
            self._report.journal.add_to(run)
        # Opened and closed in one write, a grant would leave no sign of whether that write had landed.
        if closing and local_ledger.is_stored:
            local_ledger.propose_close(ledger)

    def _refuse(
        self, listeners: list[asyncio.Future[Refusal | None]], refusal: Callable[[], Refusal], patience: float
    ) -> None:
        """Answers `listeners`, and the calls that have waited for longer than `patience`."""
        too_old = _now() - patience
        overdue = [waiter.answer for waiter in self._waiters if waiter.since <= too_old]
        futures: list[asyncio.Future[Any]] = [*listeners, *overdue]
        for future in futures:
            if not future.done():
                future.set_result(refusal())
        self._waiters = deque(waiter for waiter in self._waiters if not waiter.answer.done())
        self._listeners = [listener for listener in self._listeners if not listener.done()]
