"""Serves one request from one rung, mending and resending it where that is free."""

import time
from typing import NamedTuple

from aiohttp import web

from boundedrun.api.ladder_status import Overrun
from boundedrun.api.reasons import Unserved
from boundedrun.core.budget import pressure
from boundedrun.core.budget.amount import NOTHING
from boundedrun.core.budget.local_ledger import SMALLEST_CAP, Ask, Hold, Short
from boundedrun.core.routing.choice import Skip
from boundedrun.fleet.rungs import LiveRung
from boundedrun.gateway import refusals
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.call.counting import prepare_for
from boundedrun.gateway.call.delivery import Delivery, route_headers
from boundedrun.gateway.call.dispatch import HOLD_OUTDATED, Dispatch
from boundedrun.gateway.call.fitting import Fitting
from boundedrun.gateway.call.relay import Relay
from boundedrun.gateway.call.reuse import Reuse
from boundedrun.gateway.inbound import JSON
from boundedrun.gateway.refusals import Outcome, Refusal
from boundedrun.gateway.result import CallResult
from boundedrun.gateway.services import Services
from boundedrun.providers.backends.failures import Failure
from boundedrun.providers.call import Call
from boundedrun.providers.repairs import names_our_fields
from boundedrun.providers.request import Request

_REPAIRS = 3


class NotServed(NamedTuple):
    """Nothing has reached the client, and another rung may be tried."""

    skip: Skip
    was_charged: bool = False
    rejection: web.Response | None = None
    """The provider's own words, if it rejected the request and another rung may take it."""
    may_be_callers: bool = False
    """The rejected request was the caller's own, unchanged."""
    short: Short | None = None
    """Set if the budget cannot pay for this rung."""


RungOutcome = Outcome | NotServed


class RungCall:
    def __init__(
        self,
        services: Services,
        caller: Caller,
        request: Request,
        reuse: Reuse,
        rung: LiveRung,
        skipped: list[Skip],
    ) -> None:
        self._services, self._caller, self._request, self._reuse = services, caller, request, reuse
        self._rung, self._skipped = rung, skipped
        self._headers = route_headers(rung.label, skipped)
        self._repairs = 0
        self._is_resent = False
        self._overrun: Overrun | None = None

    async def run(self) -> RungOutcome:
        outcome: RungOutcome | Call | None = None
        while outcome is None or isinstance(outcome, Call):
            overrun = self._services.health.overruns.get(self._rung.revision)
            if outcome is None or overrun != self._overrun:
                self._overrun = overrun
                outcome = await self._prepare()
            else:
                outcome = await self._send(outcome)
        return outcome

    async def _prepare(self) -> Call | NotServed:
        caller, rung = self._caller, self._rung
        call = prepare_for(caller, rung, self._request, self._overrun)
        if isinstance(call, Skip):
            return NotServed(call)
        fitting = Fitting(self._services, caller, rung, self._ask)
        call = await fitting.fit(call)
        if skip := fitting.wait_for_count(call):
            return NotServed(skip)
        # An overrun may be another run's doing, so it is no reason to stop this one while a rung is left.
        if self._overrun and isinstance(short := caller.ledger.plan(self._ask(call)), Short):
            usual = prepare_for(caller, rung, self._request, None)
            usual = await fitting.fit(usual) if isinstance(usual, Call) else usual
            if isinstance(usual, Call) and not isinstance(caller.ledger.plan(self._ask(usual)), Short):
                return NotServed(
                    Skip(rung.label, "Overrun", "it has billed past its holds before"), short=short
                )
        return call

    def _ask(self, call: Call) -> Ask:
        ask = call.ask(self._default_cap() if self._request.cap is None else self._request.cap)
        caller = self._caller
        if not ask.under(ask.cap).within(caller.ledger.left) and caller.can_pause:
            budget = caller.ledger.local_ledger.budget
            ask = ask._replace(least_cap=pressure.likely_enough(ask, budget, caller.state.longest_answer))
        return ask._replace(may_use_kept_back=True) if caller.may_use_kept_back else ask

    async def _send(self, call: Call) -> RungOutcome | Call:
        """Gives a call if that is to be sent next."""
        caller, request = self._caller, self._request
        dispatch = Dispatch(self._services, caller, self._rung, request.protocol.name, self._skipped)
        result = dispatch.result
        result.translated, result.dropped = call.translated, call.dropped
        result.request_digest, result.is_resent_if_reset = request.digest, not self._is_resent
        result.input_bound = call.input_bound
        delivery = Delivery(caller.inbound, self._headers, request)
        delivery.on_write = caller.exchange.answer.feed if caller.exchange else None
        relay = Relay(dispatch, call, delivery, on_new_connection=self._is_resent)

        if obstacle := await dispatch.run(self._ask(call), relay.exchange):
            if obstacle.reason == HOLD_OUTDATED:
                return call
            return NotServed(obstacle) if isinstance(obstacle, Skip) else obstacle
        hold = dispatch.hold
        is_redone = relay.is_cut and hold.capped_by and caller.can_pause
        is_kept = self._reuse.wants_answer and not (result.failure or is_redone)
        if is_kept and (answer := delivery.whole_answer(relay.rest)):
            is_cut_by_us = relay.is_cut and hold.cap != request.cap
            self._reuse.keep(answer, self._rung, time.time(), is_cut_by_us=is_cut_by_us)
        if relay.is_cut and (refusal := await self._record_cut(call, hold)):
            return refusal
        if result.failure is None:
            return await delivery.finish(relay.rest)
        if delivery.has_begun:  # no other model is spliced in
            fault = self._services.breaker.whose_fault(self._rung)
            return refusals.broken_stream(str(self._skip(result.failure)), result.failure.code, fault)
        if result.will_be_resent:
            self._is_resent = True
            return call
        if result.failure.callers_fault:
            return self._rejected(call, result, result.failure, relay.rest, hold.cap)
        return NotServed(self._failed(result.failure), was_charged=result.charge != NOTHING)

    def _default_cap(self) -> int:
        """A worst case that filled the provider's window would let through one call a minute."""
        cap = self._caller.run.spec.max_output_tokens
        throttle = self._services.throttles.by_account.get(self._rung.account)
        return min(cap, max(throttle.limit.tokens // 4, SMALLEST_CAP)) if throttle else cap

    def _rejected(
        self, call: Call, result: CallResult, failure: Failure, body: bytes, cap: int
    ) -> RungOutcome | Call:
        status, skip = result.status or 400, self._skip(failure)
        if status < 300:  # the provider put its complaint inside a 200
            status = 400
            body = self._request.protocol.error_body(status, failure.code or "invalid_request", str(skip))
        elif self._repairs < _REPAIRS and (repaired := call.repaired(status, body, cap)):
            self._repairs += 1
            return repaired
        else:
            body = call.client_error(status, body)
        response = web.Response(status=status, body=body, headers=[JSON, *self._headers])
        # Wording is only a hint. A complaint that we do not recognise may be about something that we did.
        may_be_ours = failure.reason == "InvalidRequest" and (call.is_changed or names_our_fields(body))
        is_new_rung = failure.reason == "InvalidRequest" and (
            self._skipped or self._caller.state.has_changed_rung(self._rung)
        )
        if failure.unfit or may_be_ours or is_new_rung:
            return NotServed(skip, rejection=response, may_be_callers=not (failure.unfit or may_be_ours))
        self._caller.passed_on = Unserved.REQUESTS_REFUSED, str(skip)
        return response

    def _skip(self, failure: Failure) -> Skip:
        return Skip(self._rung.label, failure.reason, failure.message)

    def _failed(self, failure: Failure) -> Skip:
        """Says when the rung may be tried again, now that the failure has been observed."""
        revision, now = self._rung.revision, time.time()
        if resting := self._services.health.resting(revision, now):
            return self._skip(failure)._replace(retry_at=resting.resting_until)
        if setback := self._caller.state.setbacks.facing(self._request.digest).get(revision):
            return self._skip(failure)._replace(
                retry_at=setback.retry_at, is_own_failure=setback.has_recurred
            )
        return self._skip(failure)._replace(retry_at=now)

    async def _record_cut(self, call: Call, hold: Hold) -> Refusal | None:
        """An answer that the budget cut short exhausts the run. That is in status before the client knows."""
        caller = self._caller
        if hold.capped_by:
            return await caller.record_cut(hold.capped_by)
        if self._request.cap is None and hold.cap != call.max_cap:
            is_the_runs = hold.cap == caller.run.spec.max_output_tokens
            source = "spec.maxOutputTokens" if is_the_runs else "a quarter of the provider's tokensPerMinute"
            caller.state.warn(
                "OutputCut", f"an answer of {self._rung.label} was cut at {source} ({hold.cap})"
            )
        return None
