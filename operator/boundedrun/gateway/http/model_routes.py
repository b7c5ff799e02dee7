"""The routes that model clients call."""

import time
from functools import partial

from aiohttp import web

from boundedrun.core.start import pause
from boundedrun.fleet.live_ladders import LiveLadder
from boundedrun.fleet.rungs import LiveRung
from boundedrun.gateway import refusals, summary
from boundedrun.gateway.call import following, pausing
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.call.counting import prepare_for, providers_count
from boundedrun.gateway.call.open_call import OpenCall
from boundedrun.gateway.call.router import Router
from boundedrun.gateway.http.model_list import role_of
from boundedrun.gateway.http.run_routes import EPISODE_HEADER, json_response, take_round
from boundedrun.gateway.refusals import Outcome, Refusal
from boundedrun.gateway.services import Services
from boundedrun.providers.backends.failures import complaint_in
from boundedrun.providers.call import Call
from boundedrun.providers.jsonio.lenient import Json, parsed
from boundedrun.providers.protocols import Protocol
from boundedrun.providers.request import BadRequest, Request, read_next_request


async def call_model(
    services: Services,
    protocol: Protocol,
    caller: Caller,
    body: bytes,
    in_path: Json | None = None,
    *,
    in_a_list: bool = False,
) -> web.StreamResponse:
    """With `in_a_list`, the answer is the one item of a JSON list."""
    serving = _serve(services, protocol, caller, body, in_path)
    del body  # a stream may stay open for minutes
    inbound = caller.inbound
    assert inbound
    outcome = None
    try:
        outcome = await OpenCall(services.breaker, caller).follow(serving)
    finally:
        if caller.exchange:
            caller.exchange.finish(outcome)
        inbound.keepalive = b""
    if in_a_list and isinstance(outcome, web.Response) and outcome.status == 200:
        assert isinstance(outcome.body, bytes)
        outcome.body = b"[%b]" % outcome.body
    if inbound.stream is None:
        if isinstance(outcome, Refusal):
            return services.refuse(outcome, protocol, inbound.user_agent)
        return outcome
    if outcome is inbound.stream:
        return outcome
    has_failed = isinstance(outcome, Refusal) or outcome.status >= 300
    must_move = isinstance(outcome, Refusal) and outcome.reason == pausing.MOVE_ON
    if must_move or (has_failed and inbound.stream.content_type == "application/json"):
        return inbound.abort()  # Under a 200, clients would take an error's JSON for an answer.
    return await inbound.send(_as_events(outcome, protocol))


def _as_events(outcome: Outcome, protocol: Protocol) -> bytes:
    """For a response that has already begun. An error must not read as an answer there."""
    if isinstance(outcome, Refusal):
        return protocol.error_event(outcome.code, f"boundedrun: {outcome}")
    assert isinstance(outcome, web.Response) and isinstance(outcome.body, bytes)
    if outcome.status < 300:
        return outcome.body
    complaint = complaint_in(parsed(outcome.body))
    return protocol.error_event(next(iter(complaint.codes), "invalid_request"), complaint.text)


async def count_tokens(
    services: Services, protocol: Protocol, caller: Caller, body: bytes, in_path: Json | None = None
) -> web.StreamResponse:
    """The serving rung's own count where it offers one, else an estimate. Both are free."""
    read = await _final_refusal(caller) or _read(services, caller, protocol, body, in_path)
    if isinstance(read, Refusal):
        return services.refuse(read, protocol)
    (request, role), ladder = read, services.fleet.ladder_for(caller.run)
    rungs = ladder.roles.get(role, []) if isinstance(ladder, LiveLadder) else []
    live = (
        r for r in rungs if isinstance(r, LiveRung) and (h := services.health.known.get(r.revision)) and h.up
    )
    count = None
    if (rung := next(live, None)) and isinstance(call := prepare_for(caller, rung, request, None), Call):
        count = await providers_count(services, caller, rung, call)
    return json_response(protocol.count_answer(count or request.estimate()))


async def _serve(
    services: Services, protocol: Protocol, caller: Caller, body: bytes, in_path: Json | None
) -> Outcome:
    read = await _final_refusal(caller) or _read(services, caller, protocol, body, in_path)
    del body
    if isinstance(read, Refusal):
        return read
    request, caller.role = read
    caller.exchange = services.recorder.note_prompt(caller, request) if services.recorder else None
    if request.stream and caller.inbound:
        caller.inbound.keepalive = protocol.keepalive
    return await pausing.through_pauses(
        services, caller, partial(_attempt, services, caller, request), request
    )


async def _final_refusal(caller: Caller) -> Refusal | None:
    """Why the caller may make no call, unless that is a pause, which its request will wait out."""
    now = time.time()
    refusal = await caller.check(now)
    return None if refusal and pausing.may_pause(refusal) and pause.is_paused(caller.run, now) else refusal


async def _attempt(services: Services, caller: Caller, request: Request) -> Outcome:
    """Runs again after each pause."""
    began_at = time.time()
    if refusal := await caller.check(began_at):
        return refusal
    summary.note_conversation(caller, request)
    return await following.follow(caller, request, began_at, partial(_route, services, caller))


async def _route(services: Services, caller: Caller, request: Request) -> Outcome:
    router = Router(services, caller, request, caller.role)
    episode = caller.headers.get(EPISODE_HEADER)
    return await (_as_round(router, caller, episode) if episode else router.serve())


def _read(
    services: Services, caller: Caller, protocol: Protocol, body: bytes, in_path: Json | None
) -> tuple[Request, str] | Refusal:
    """The request, and its role."""
    reservation = caller.reservation
    assert reservation
    earlier, reservation.earlier = reservation.earlier, None  # a stream may stay open for minutes
    try:
        request, head = read_next_request(protocol, body, in_path, earlier)
    except BadRequest as error:
        return refusals.invalid(str(error), code=error.code)
    if head and head.beginning:
        reservation.keep_conversation(head.beginning, earlier, len(body))
    role = role_of(services, caller.run, request.role)
    return role if isinstance(role, Refusal) else (request, role)


async def _as_round(router: Router, caller: Caller, episode: str) -> Outcome:
    try:
        give_back = await take_round(caller, episode)
    except Refusal as refusal:
        return refusal.with_traceback(None)
    outcome = await router.serve()
    if isinstance(outcome, Refusal):
        give_back()
    return outcome
