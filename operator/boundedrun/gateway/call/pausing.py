"""Holds a call for as long as its run is paused, and then makes it again from the top.

A call waits here, outside the router, so it has no hold on the budget and no turn at a provider.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable

from boundedrun.api import units
from boundedrun.api.reasons import Unserved
from boundedrun.core.start import pause
from boundedrun.gateway import refusals
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.call.retries import HeldCall
from boundedrun.gateway.refusals import Outcome, Refusal
from boundedrun.gateway.services import Services
from boundedrun.providers.request import Request
from boundedrun.runtime.tasks import nap

MOVE_ON = "Draining"
"""The reason given to a paused call whose replica is stopping."""
_THAW_SECONDS = 2
"""A client that was frozen may wake to find its own deadline past, and hang up. Then its call is not sent."""
_RETRY_SECONDS = 30


def may_pause(refusal: Refusal) -> bool:
    return refusal.reason in pause.REASONS


async def through_pauses(
    services: Services, caller: Caller, attempt: Callable[[], Awaitable[Outcome]], request: Request | None
) -> Outcome:
    """`request` is None for a call to an upstream, which is never taken for a retry."""
    outcome = await attempt()
    if not (isinstance(outcome, Refusal) and may_pause(outcome)):
        return outcome
    with HeldCall(caller, request) as held:
        while isinstance(outcome, Refusal) and may_pause(outcome):
            if refusal := await _wait(services, caller, request):
                return refusal
            if caller.is_streaming:
                return _ask_again()
            if (shared := await held.answer_to_its_retry()) is not None:
                return shared
            outcome = refusals.client_gone() if caller.has_hung_up else await attempt()
        return outcome


async def _wait(services: Services, caller: Caller, request: Request | None) -> Refusal | None:
    """Gives nothing once the call may go on."""
    inbound, reservation, calls = caller.inbound, caller.reservation, services.paused_calls
    assert inbound and reservation
    uid, began_at = caller.run.metadata.uid, time.time()
    if not pause.is_paused(caller.run, began_at):
        return await caller.check(began_at)
    if not calls.has_room(uid, reservation.request_bytes):
        _note_gave_up(caller)
        message = "the run is paused, and the gateway has no memory free to hold this call: try again"
        return refusals.unavailable("Paused", message, _RETRY_SECONDS)
    keepalive = None if request is None else request.protocol.keepalive if request.stream else b""
    with calls.waiting(uid, reservation.request_bytes) as news, inbound.paused(keepalive):
        try:
            while not caller.document.is_gone and (end := pause.ends_at(caller.run, time.time())):
                if calls.is_closed:
                    return refusals.unavailable(MOVE_ON, "the run is paused, and this replica is stopping")
                await nap(news, end - time.time())
        except asyncio.CancelledError:
            _note_hang_up(caller, time.time() - inbound.began_at)
            raise
        if refusal := await caller.check(time.time()):
            return refusal
        if time.time() - began_at > _THAW_SECONDS:
            await asyncio.sleep(_THAW_SECONDS)
    return None


def _note_hang_up(caller: Caller, seconds: float) -> None:
    if caller.has_hung_up:
        _note_gave_up(caller)
        text = f"the agent hung up on a paused call after {units.show_duration(seconds)}"
        caller.state.warn(pause.CALL_DROPPED, f"{text}; that call is lost unless the agent makes it again")


def _note_gave_up(caller: Caller) -> None:
    if (start := caller.start) and not start.gave_up_at:
        caller.state.note_gave_up(start.pauses, time.time())


def _ask_again() -> Refusal:
    """The budget cut an answer of which the client has read a part. No other can be joined on to that."""
    message = "the budget cut this answer short, and has since been extended: please retry the request"
    return refusals.broken_stream(message, "server_error", Unserved.BUDGET_HELD)
