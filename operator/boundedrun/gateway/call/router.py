"""Takes one request down its role's rungs until one serves it."""

import asyncio
import time

from aiohttp import web

from boundedrun.api.reasons import Admission, Unserved
from boundedrun.api.start import Limit
from boundedrun.core.routing import choice, gate
from boundedrun.core.routing.choice import PATIENCE_SECONDS, Demand, Route, Skip
from boundedrun.core.routing.gate import NotAdmitted
from boundedrun.fleet.live_ladders import LiveLadder
from boundedrun.fleet.rungs import BrokenRung, LiveRung
from boundedrun.gateway import refusals
from boundedrun.gateway.call import hangups, observers
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.call.delivery import route_headers
from boundedrun.gateway.call.reuse import Reuse
from boundedrun.gateway.call.rung_call import NotServed, RungCall, RungOutcome
from boundedrun.gateway.limits.cache import CACHE_HEADER, Answer
from boundedrun.gateway.refusals import Outcome, Refusal
from boundedrun.gateway.services import Services
from boundedrun.kube.errors import ApiError
from boundedrun.providers.request import Request

HOLD_OUT_SECONDS = 120
"""The most that one call waits beyond PATIENCE_SECONDS, for a run that would rather wait than step down."""

_WATCH_LAG_SECONDS = 2
"""A run can be admitted, and call, before this replica's watches have brought a new ladder or its Secret."""


class Router:
    def __init__(self, services: Services, caller: Caller, request: Request, role: str) -> None:
        self._services, self._caller, self._request, self._role = services, caller, request, role
        self._state, self._fallback = caller.state, caller.run.spec.fallback
        self._reuse = Reuse(services.cache, caller, request, role)
        self._demand = Demand(role, is_pinned=self._fallback == "Never" or not request.protocol.generates)
        self._not_served: dict[str, NotServed] = {}
        self._has_paid = False

    async def serve(self) -> Outcome:
        began_at = time.time()
        give_up_at, lag_ends_at = began_at + self._patience(), began_at + _WATCH_LAG_SECONDS
        while True:
            ladder, now = self._ladder(), time.time()
            if now < lag_ends_at and self._may_be_behind(ladder):
                await self._services.health.await_news(lag_ends_at - now, _WATCH_LAG_SECONDS)
                continue
            if isinstance(ladder, NotAdmitted):
                return refusals.no_ladder(ladder)
            cached = self._reuse.cached(now)
            abandoned = hangups.abandoned_calls(self._services.breaker, self._state, now)
            route = self._route(ladder, cached, now)
            # The client may be retrying a call that it hung up on, and whose answer is paid for either way.
            if abandoned and hangups.should_wait(abandoned, self._request.digest, route.rung, now):
                await asyncio.sleep(0.05)
            elif (unheard := self._reuse.unheard(now)) and (rung := self._rung_of(ladder, unheard)):
                return self._replay(unheard, rung, route.skipped if rung is route.rung else [])
            elif isinstance(route.rung, LiveRung):
                outcome = await self._try(ladder, route.rung, route.skipped, cached)
                if not isinstance(outcome, NotServed):
                    return outcome
                self._pass_over(route.rung, outcome)
                continue
            # A rest that ends past our patience may still be cut short by the call that is testing the rung.
            # After a failure that was charged, only the client may decide to risk another.
            elif route.retry_at is None or now >= give_up_at or self._has_paid:
                return await self._give_up(route)
            else:
                await self._services.health.await_news(route.retry_at - now, min(give_up_at - now, 1))
                tried = self._demand.tried.items()
                self._demand.tried = {revision: skip for revision, skip in tried if skip.retry_at is None}
            if refusal := await self._caller.check(time.time()):
                return refusal

    def _patience(self) -> float:
        if isinstance(self._fallback, str):
            return PATIENCE_SECONDS + (HOLD_OUT_SECONDS if self._fallback == "Never" else 0)
        return PATIENCE_SECONDS + min(self._fallback, HOLD_OUT_SECONDS)

    def _ladder(self) -> LiveLadder | NotAdmitted:
        ladder = self._services.fleet.ladder_for(self._caller.run)
        if isinstance(ladder, LiveLadder) and self._role not in ladder.roles:
            return NotAdmitted(
                Admission.ROLE_NOT_FOUND, f'FleetLadder "{ladder.name}" has no role "{self._role}"'
            )
        return ladder

    def _may_be_behind(self, ladder: LiveLadder | NotAdmitted) -> bool:
        return isinstance(ladder, NotAdmitted) or self._role not in ladder.callable_roles

    def _route(self, ladder: LiveLadder, cached: Answer | None, now: float) -> Route[LiveRung | BrokenRung]:
        caller, demand, role = self._caller, self._demand, self._role
        demand.cached_at = cached.revision if cached else None
        demand.setbacks = self._state.setbacks.facing(self._request.digest)
        # `spec.fallback` as a duration counts from the first call that found the rung away.
        if not isinstance(self._fallback, str):
            demand.wait_until = self._state.rung_away_since(role, now) + self._fallback
        snapshot = self._services.health.snapshot(ladder, caller.run, caller.claims.shared)
        route = choice.choose(snapshot, demand, now)
        if route.skipped and route.retry_at is not None:
            self._state.note_rung_away(role, now)
        for rung in route.to_probe:
            if isinstance(rung, LiveRung):
                self._services.breaker.probe(rung)
        return route

    async def _try(
        self, ladder: LiveLadder, rung: LiveRung, skipped: list[Skip], cached: Answer | None
    ) -> RungOutcome:
        if cached and cached.revision == rung.revision:
            return self._replay(cached, rung, skipped)
        rung_call = RungCall(self._services, self._caller, self._request, self._reuse, rung, skipped)
        needs_claim = self._demand.is_pinned or self._role in ladder.independent_roles
        if needs_claim and not self._caller.claims.is_settled(self._role, rung.identity):
            outcome = await self._under_claim(ladder, rung, rung_call)
        else:
            outcome = await rung_call.run()
        if self._has_answered(outcome):
            self._state.note_rung(self._role, rung.label, skipped)
        return outcome

    async def _under_claim(self, ladder: LiveLadder, rung: LiveRung, rung_call: RungCall) -> RungOutcome:
        claims = self._caller.claims
        outcome: RungOutcome = NotServed(choice.not_independent(rung.label, None, time.time() + 0.1))
        try:
            if await claims.stake(ladder.spec, self._role, rung.identity):
                outcome = await rung_call.run()
        except ApiError:
            outcome = refusals.ledger_away()
        finally:
            worked = self._has_answered(outcome)
            await asyncio.shield(claims.conclude(self._role, rung.identity, worked=worked))
        return outcome

    def _has_answered(self, outcome: RungOutcome) -> bool:
        """Whether the model's words have reached the client, or are about to."""
        return self._caller.is_streaming or (isinstance(outcome, web.StreamResponse) and outcome.status < 300)

    def _rung_of(self, ladder: LiveLadder, answer: Answer) -> LiveRung | None:
        rungs = (rung for rung in ladder.roles[self._role] if isinstance(rung, LiveRung))
        return next((rung for rung in rungs if rung.revision == answer.revision), None)

    def _replay(self, answer: Answer, rung: LiveRung, skipped: list[Skip]) -> web.Response:
        observers.observe_reuse(self._services, self._caller, rung, self._request.protocol.name, skipped)
        self._state.note_rung(self._role, rung.label, skipped)
        headers = [*answer.headers, *route_headers(rung.label, skipped), (CACHE_HEADER, "hit")]
        return web.Response(body=answer.body, headers=headers)

    def _pass_over(self, rung: LiveRung, outcome: NotServed) -> None:
        self._demand.tried[rung.revision] = outcome.skip
        self._not_served[rung.label] = outcome
        self._has_paid |= outcome.was_charged

    async def _give_up(self, route: Route[LiveRung | BrokenRung]) -> web.Response | Refusal:
        caller, request, skips, retry_at = self._caller, self._request, route.skipped, route.retry_at
        why, reasons = gate.no_rung(self._role, skips), {skip.reason for skip in skips}
        # Codex shortens its conversation on an error event, as OpenAI sends it, and gives up on a 400.
        as_event = request.stream and request.protocol.reports_overflow_as_event
        if rejected := self._rejection_to_pass_on(route):
            skip, response = rejected
            if skip.reason == "ContextWindow" and as_event:
                return refusals.too_long(str(skip), as_event=True)
            is_callers = skip.reason in ("ContextWindow", "InvalidRequest")
            caller.passed_on = (
                Unserved.REQUESTS_REFUSED if is_callers else Unserved.REQUEST_FAILED,
                why.message,
            )
            return response
        if retry_at is not None:
            is_own = all(skip.is_own_failure for skip in skips if skip.retry_at is not None)
            return refusals.no_rung(why, retry_at - time.time(), is_own_failure=is_own)
        for outcome in self._not_served.values():
            if outcome.short:
                return await caller.fall_short(outcome.short, str(outcome.skip))
        if reasons == {choice.NOT_INDEPENDENT}:
            return await caller.stop(Limit(reason=why.exhausts_as, message=why.message, at=time.time()))
        if not self._not_served:
            await asyncio.sleep(1)  # nothing else slows a loop that asks again at once
            return refusals.no_rung(why, 1)
        if "ContextWindow" in reasons:
            return refusals.too_long(why.message, as_event=as_event)
        return refusals.no_fit_rung(why.message)

    def _rejection_to_pass_on(self, route: Route[LiveRung | BrokenRung]) -> tuple[Skip, web.Response] | None:
        """A provider's own words let the client mend its request. Being final, they yield to an outage."""
        for skip in route.skipped:
            outcome, is_top = self._not_served.get(skip.label), skip is route.skipped[0]
            if outcome is None or outcome.rejection is None:
                continue
            is_final = route.retry_at is None and (is_top or skip.reason == "InvalidRequest")
            if is_final or outcome.may_be_callers or (is_top and skip.reason == "ContextWindow"):
                return skip, outcome.rejection
        return None
