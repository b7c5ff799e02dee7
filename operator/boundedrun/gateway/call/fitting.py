"""Makes a call's hold smaller when the budget needs that, by the cheapest means that is enough."""

import asyncio
from collections.abc import Callable

from boundedrun.core.budget import pressure
from boundedrun.core.budget.amount import NOTHING
from boundedrun.core.budget.local_ledger import CROWDED_PART, Ask, Short
from boundedrun.core.routing.choice import Skip
from boundedrun.fleet.rungs import LiveRung
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.call.counting import count_is_back_at, providers_count
from boundedrun.gateway.services import Services
from boundedrun.providers.bounds import counts, measured
from boundedrun.providers.call import Call
from boundedrun.providers.stand_in import stand_in_for


class Fitting:
    def __init__(
        self, services: Services, caller: Caller, rung: LiveRung, ask: Callable[[Call], Ask]
    ) -> None:
        self._services, self._caller, self._rung, self._ask = services, caller, rung, ask
        self._missed_count = False

    async def fit(self, call: Call) -> Call:
        if not (call.needs_count or self._is_pressed(call)):
            return call
        call.recall()
        if call.uncounted.inline_images and self._wants_tighter(call):
            call.take_media(await asyncio.to_thread(measured.with_images, call.uncounted, call.target.quirks))
        is_counted = (call.needs_count or self._wants_tighter(call)) and await self._count(call)
        if not is_counted and self._wants_tighter(call):
            await self._measure_documents(call)
        if pressure.is_lowered(self._caller.ledger.plan(self._ask(call))):
            call.ask_for_standard_tier()
        # This comes last, because a turn without marks can cost ten times as much as one with them.
        # A run that can pause does that instead, and keeps its cache for after the extension.
        is_starved = call.has_own_marks and pressure.is_starved(self._caller.ledger.plan(self._ask(call)))
        if is_starved and not self._caller.can_pause:
            return call.without_marks()
        return call

    def wait_for_count(self, call: Call) -> Skip | None:
        """A refusal ends the start, so it waits while a count that might avert it is briefly away."""
        if not self._missed_count or (back_at := count_is_back_at(self._services, self._rung)) is None:
            return None
        ledger, ask = self._caller.ledger, self._ask(call)
        is_short = isinstance(ledger.plan(ask), Short)
        if not is_short or isinstance(ledger.plan(ask._replace(fixed=NOTHING)), Short):
            return None
        why = "the call may fit the budget once the provider counts it"
        return Skip(self._rung.label, "NotCounted", why, retry_at=back_at, is_own_failure=True)

    def _is_pressed(self, call: Call) -> bool:
        """Whether the hold is too large for what is left, or so large that other calls may wait for it."""
        ask = self._ask(call)
        worst = ask.under(ask.cap)
        throttle = self._services.throttles.by_account.get(self._rung.account)
        fills_minute = throttle is not None and worst.tokens * CROWDED_PART > throttle.limit.tokens
        return fills_minute or self._caller.ledger.local_ledger.is_crowded_by(worst)

    def _wants_tighter(self, call: Call) -> bool:
        ask = self._ask(call)
        plan = self._caller.ledger.plan(ask)
        # A refusal is final, so it rests on the best figure: a cheaper tier may yet close the gap.
        if isinstance(plan, Short):
            return call.slack.tokens > 0
        return self._is_pressed(call) and pressure.is_worth_tightening(ask, plan, call.slack)

    async def _count(self, call: Call) -> bool:
        if not counts.is_countable(call.payload, call.target):
            return False
        counted = call if call.count_url else stand_in_for(call)
        count = counted and await providers_count(self._services, self._caller, self._rung, counted)
        if count:
            media = await asyncio.to_thread(measured.with_images, call.payload.survey, call.target.quirks)
            is_translated = counted is not call
            call.take_count(
                counts.bound_from(count, call.payload, media, call.target, is_translated=is_translated)
            )
        self._missed_count = not count
        return bool(count)

    async def _measure_documents(self, call: Call) -> None:
        pdfs = measured.pdfs_in(call.uncounted)
        if pdfs and (sizes := await self._services.pdf_reader.sizes(pdfs, self._caller.hints)):
            call.take_media(measured.with_documents(call.uncounted, sizes, call.target.quirks))
