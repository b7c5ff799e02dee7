"""Decides whose fault a failed call was, and so who has to wait: the request, its run, or everyone."""

import asyncio
import time
from functools import cached_property
from typing import TYPE_CHECKING

from boundedrun.api.reasons import Unserved
from boundedrun.core.routing.circuit_breaker import MAY_FOLLOW_THE_REQUEST
from boundedrun.core.routing.setbacks import Setback
from boundedrun.fleet.health import RungHealth
from boundedrun.fleet.rungs import LiveRung
from boundedrun.gateway.observability.telemetry import Telemetry
from boundedrun.gateway.result import CallResult
from boundedrun.gateway.runs.start_state import StartState
from boundedrun.providers.backends.failures import Failure
from boundedrun.providers.backends.targets import Target
from boundedrun.runtime.tasks import Tasks

if TYPE_CHECKING:
    from boundedrun.providers.backends.probe import Prober

_BETWEEN_PROBES_SECONDS = 2
_PROBE_TIMEOUT_SECONDS = 30
_WITNESS_SECONDS = 60
_PROBE_HEAD_START_SECONDS = 5
_FIREWALL_STATUSES = (403, 404, 503)
"""A firewall or a proxy in front of a provider can give these to one request and not to the next."""


class Breaker:
    def __init__(self, health: RungHealth, telemetry: Telemetry, tasks: Tasks) -> None:
        self._health, self._telemetry, self._tasks = health, telemetry, tasks
        self._witnesses: dict[str, tuple[str, float]] = {}
        """For each rung, the first run that has failed there since its last answer, and when."""
        self._probe_wanted_at: dict[str, float] = {}

    def observe(self, state: StartState, result: CallResult, now: float) -> None:
        revision, failure, sent_at = result.rung.revision, result.failure, result.sent_at
        if (
            sent_at is None
            or not result.judges_rung
            or result.will_be_resent
            or not (failure or result.served)
        ):
            return
        if failure is None or failure.callers_fault:
            self._health.answered(revision, sent_at, now)
            state.note_answer(revision, result.request_digest, sent_at)
        else:
            self.blame(state, result, failure, now)

    def blame(self, state: StartState, result: CallResult, failure: Failure, now: float) -> None:
        rung, health, sent_at = result.rung, self._health, result.sent_at or 0
        is_ambiguous = failure.reason in MAY_FOLLOW_THE_REQUEST or (
            result.status in _FIREWALL_STATUSES and failure.retry_after is None
        )
        # A run that has failed here before may well be sending the same bad request again.
        is_witness = not state.setbacks.has_failed_at(rung.revision)
        if is_ambiguous or result.estimated:
            lost_answer = result.estimated and rung.target is not None
            setback = Setback(failure.reason, failure.message, now, lost_answer=lost_answer)
            state.note_setback(result, setback, health.answered_at.get(rung.revision, 0))
        if (
            not is_ambiguous
            or health.is_test(rung.revision, sent_at)
            or (is_witness and self._is_second_witness(rung, result.run.uid, now))
        ):
            health.failed(rung.revision, failure, sent_at, now)
        else:
            self.probe(rung)

    def whose_fault(self, rung: LiveRung) -> Unserved:
        """For a call that ended badly at this rung. An outage costs no attempt, so it must be proven."""
        health = self._health.known.get(rung.revision)
        return Unserved.LADDER_EXHAUSTED if health and not health.up else Unserved.REQUEST_FAILED

    def probe(self, rung: LiveRung) -> None:
        """Tests the rung soon with a tiny call that no run pays for, unless an answer shows it to be well."""
        if rung.target:
            if rung.revision not in self._probe_wanted_at:
                self._tasks.spawn(self._probe_while_wanted(rung, rung.target))
            self._probe_wanted_at[rung.revision] = time.time()

    def _is_second_witness(self, rung: LiveRung, run_uid: str, now: float) -> bool:
        """Runs may share a bad request, as a batch's items do. So the probe gets time to answer first."""
        first, failed_at = self._witnesses.get(rung.revision, (run_uid, 0))
        if failed_at <= max(self._health.answered_at.get(rung.revision, 0), now - _WITNESS_SECONDS):
            self._witnesses[rung.revision] = run_uid, now
            return False
        return first != run_uid and (rung.target is None or now - failed_at >= _PROBE_HEAD_START_SECONDS)

    async def _probe_while_wanted(self, rung: LiveRung, target: Target) -> None:
        revision, health, began_at = rung.revision, self._health, 0.0
        try:
            while (wanted_at := self._probe_wanted_at[revision]) > began_at:
                began_at, known = time.time(), health.known.get(revision)
                is_settled = known and known.up and health.answered_at.get(revision, 0) > wanted_at
                if not is_settled and await health.may_call(revision, began_at):
                    await self._probe_once(rung, target)
                    await asyncio.sleep(_BETWEEN_PROBES_SECONDS)
        finally:
            del self._probe_wanted_at[revision]

    async def _probe_once(self, rung: LiveRung, target: Target) -> None:
        sent_at = time.time()
        probe = await self._prober.call(target, sent_at)
        self._telemetry.probes.count(rung, "paid", probe.pico_usd)
        if probe.failure is None:
            self._health.answered(rung.revision, sent_at, time.time())
        else:
            self._health.failed(rung.revision, probe.failure, sent_at, time.time())

    @cached_property
    def _prober(self) -> "Prober":
        from boundedrun.providers.backends.probe import Prober

        return Prober(call_timeout=_PROBE_TIMEOUT_SECONDS)
