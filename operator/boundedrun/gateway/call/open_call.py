"""Records how each call ended for the agent: served, refused, or given up on. Success depends on it."""

import time
from collections.abc import Awaitable

from boundedrun.api.reasons import Unserved
from boundedrun.api.start import Limit
from boundedrun.core.start import last_calls
from boundedrun.gateway.call import hangups
from boundedrun.gateway.call.breaker import Breaker
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.refusals import Outcome, Refusal

_LEAST_WAIT_SECONDS = 0.9
"""A client that leaves this soon after its request, or after the latest output, was not kept waiting."""
_ENDS_A_START = (Unserved.LADDER_EXHAUSTED, Unserved.NO_INDEPENDENT_GRADER, Unserved.REQUEST_FAILED)


class OpenCall:
    def __init__(self, breaker: Breaker, caller: Caller) -> None:
        self._breaker, self._caller, self._state = breaker, caller, caller.state
        assert caller.inbound
        self._began_at, self._is_open = caller.inbound.began_at, True

    def abandon(self) -> None:
        """In place of `follow`, for a call whose client left before its request had been read."""
        self._state.open_calls += 1
        self._on_hang_up(time.time())

    async def follow(self, serving: Awaitable[Outcome]) -> Outcome:
        caller, inbound = self._caller, self._caller.inbound
        assert inbound
        self._state.open_calls += 1
        inbound.on_hang_up = self._on_hang_up
        try:
            outcome = await serving
            if isinstance(outcome, Refusal) and outcome.reason != "ClientGone":
                return await self._refused(outcome) if self._is_open else outcome
            if isinstance(outcome, Refusal) or (inbound.client_is_gone and not caller.is_streaming):
                self._on_hang_up(time.time())
            elif self._is_open and caller.passed_on:
                caller.note_unserved(*caller.passed_on, time.time())
            elif self._is_open:
                self._state.note_served(caller.role)
            return outcome
        finally:
            inbound.on_hang_up = None
            self._close()

    async def _refused(self, refusal: Refusal) -> Refusal:
        """If the role has gone unserved for as long as the run would wait at its gate, the start ends."""
        caller, spec, now = self._caller, self._caller.run.spec, time.time()
        start, reason = caller.start, refusal.counts_as
        since = start and last_calls.unserved_since(start, caller.role, now)
        caller.note_refusal(refusal)
        self._close()
        # A run that is holding out for its top rung has not yet tried the others.
        patience = spec.start_timeout + (0 if isinstance(spec.fallback, str) else spec.fallback)
        if since and reason in _ENDS_A_START and now - since >= patience:
            return await caller.stop(Limit(reason=reason, message=str(refusal), at=now))
        if not since and reason not in (None, Unserved.REQUESTS_REFUSED, Unserved.LEDGER_UNAVAILABLE):
            await caller.ledger.flushed()  # so that it outlives this replica
        return refusal

    def _on_hang_up(self, now: float) -> bool:
        """Says whether the call is with a provider, and so must go on."""
        caller, result = self._caller, self._caller.in_flight
        if result:
            hangups.note_abandoned(self._breaker, self._state, result, now)
        if not self._is_open:
            return result is not None
        self._close()
        waited = now - self._began_at
        if caller.is_streaming:
            waited = now - result.heard_at if result else 0
        if waited >= _LEAST_WAIT_SECONDS:
            reason = self._breaker.whose_fault(result.rung) if result else Unserved.GATEWAY_BUSY
            where = f"waiting for {result.rung.label}" if result else "before it could be sent"
            # It is dated by its beginning, so that any answer since then makes up for it.
            caller.note_unserved(reason, f"the agent gave up on a call, {where}", self._began_at)
        elif caller.is_streaming:
            self._state.note_served(caller.role)
        else:
            caller.note_unserved(Unserved.REQUESTS_REFUSED, "the agent did not wait for its answer", now)
        return result is not None

    def _close(self) -> None:
        self._state.open_calls -= self._is_open
        self._is_open = False
