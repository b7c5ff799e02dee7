"""The HTTP server: routes, tokens, the limits on a request, and errors in the client's own protocol."""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from aiohttp import web
from aiohttp.http import HttpProcessingError

from boundedrun.api.run import MAX_CHECKPOINT_BYTES
from boundedrun.gateway import refusals
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.call.open_call import OpenCall
from boundedrun.gateway.http import child_routes, gemini_routes, model_list, request_body, run_routes
from boundedrun.gateway.http.model_routes import call_model, count_tokens
from boundedrun.gateway.http.upstream_routes import call_upstream
from boundedrun.gateway.inbound import LONGEST_SECONDS, Inbound
from boundedrun.gateway.limits.loop_time import LoopTime
from boundedrun.gateway.limits.memory import RESERVATION, Memory, Reservation
from boundedrun.gateway.refusals import Refusal
from boundedrun.gateway.runs.session import Session
from boundedrun.gateway.runs.sessions import Sessions
from boundedrun.gateway.services import Services
from boundedrun.kube.documents import Gone
from boundedrun.providers.protocols import PROTOCOLS, Protocol, protocol_of

LARGEST_BODY = 32 * 1024 * 1024
REQUESTS_PER_RUN = 4096
_SENT_AT_ONCE_BYTES = 16 * 1024
"""A socket takes this much without waiting for the client to read."""
_NEXT_CALL_SECONDS = 1
"""A stream that began before the drain left its connection open, and the client's next call may be on it."""


class _Route(NamedTuple):
    serve: Callable[[Caller, bytes], Awaitable[web.StreamResponse]]
    protocol: Protocol | None = None
    is_call: bool = False
    """Whether a refusal counts against the run's success."""
    limit: int = LARGEST_BODY


class Server:
    def __init__(self, services: Services, sessions: Sessions, memory: Memory) -> None:
        self.in_progress: set[Inbound] = set()
        self.draining = False
        self._services, self._sessions, self._memory = services, sessions, memory
        self._loop_time = LoopTime()
        logging.getLogger("aiohttp.server").addFilter(_quotes_no_request)

    def routes(self) -> list[web.RouteDef]:
        services, gemini = self._services, PROTOCOLS["gemini"]
        routes = {
            ("POST", gemini_routes.GENERATE): _Route(
                partial(gemini_routes.generate, services, gemini), gemini, True
            ),
            ("POST", gemini_routes.COUNT): _Route(partial(gemini_routes.count, services, gemini), gemini),
            ("GET", "/v1/models"): _Route(partial(model_list.list_models, services)),
            ("GET", "/v1/models/{name:.+}"): _Route(partial(model_list.get_model, services)),
            ("GET", "/v1beta/models"): _Route(partial(model_list.list_models, services)),
            ("GET", "/v1beta/models/{name:.+}"): _Route(partial(model_list.get_model, services)),
            ("GET", "/run"): _Route(run_routes.get_run),
            ("GET", "/run/pause"): _Route(run_routes.get_pause),
            ("PUT", "/run/checkpoint"): _Route(run_routes.put_checkpoint, limit=MAX_CHECKPOINT_BYTES),
            ("PUT", "/run/baseline"): _Route(run_routes.put_baseline, limit=MAX_CHECKPOINT_BYTES),
            ("POST", "/run/children"): _Route(
                partial(child_routes.start_child, self._sessions.kube), limit=child_routes.LARGEST_REQUEST
            ),
            ("GET", "/run/children/{name}"): _Route(partial(child_routes.get_child, self._sessions.kube)),
            ("*", "/upstream/{path:.+}"): _Route(partial(call_upstream, services), is_call=True),
        }
        for each in PROTOCOLS.values():
            if each.is_served:
                routes["POST", each.path] = _Route(partial(call_model, services, each), each, is_call=True)
            if each.count_route:
                routes["POST", f"/v1{each.count_route}"] = _Route(partial(count_tokens, services, each), each)
        # Clients disagree on whether a base URL includes the version.
        routes |= {(method, re.sub("^/v1/", "/", path)): route for (method, path), route in routes.items()}
        return [
            web.route(method, path, partial(self._handle, route)) for (method, path), route in routes.items()
        ]

    async def drain(self, linger: float, patience: float, runner: web.AppRunner) -> None:
        """Goes on serving while clients move away, then lets the calls in flight finish."""
        self.draining = True
        for inbound in self.in_progress:
            inbound.is_last = True
        await asyncio.sleep(linger)
        for site in runner.sites:
            await site.stop()
        self._services.paused_calls.close()  # Only now is a retry sure to reach another replica.
        give_up_at, quiet_at = time.monotonic() + patience, 0.0
        while (now := time.monotonic()) < give_up_at and (self.in_progress or now < quiet_at):
            if self.in_progress:
                quiet_at = now + _NEXT_CALL_SECONDS
            await asyncio.sleep(0.05)
        await runner.cleanup()

    async def not_found(self, http: web.Request) -> web.StreamResponse:
        if http.headers.get("Upgrade", "").lower() == "websocket":  # on a 426, Codex falls back to HTTP
            refusal = refusals.invalid("WebSockets are not served: use HTTP", 426, "UpgradeRequired")
            return refusal.response(protocol_of(http.headers))
        message = f"there is no route {http.method} {http.raw_path.partition('?')[0][:200]!r}"
        return refusals.invalid(message, 404, "NotFound", "not_found").response(protocol_of(http.headers))

    async def count_backlogs(self) -> None:
        """Counts the buffers of streams whose clients have fallen behind, and cuts those with no room."""
        while True:
            await asyncio.sleep(0.1)
            self._memory.conversations.forget_idle(time.monotonic())
            self._memory.trim()
            for inbound in self.in_progress:
                http = inbound.http
                is_behind = inbound.stream is not None and http.protocol.writing_paused
                if is_behind and http.transport and not http[RESERVATION].take_backlog():
                    http.transport.abort()

    async def _handle(self, route: _Route, http: web.Request) -> web.StreamResponse:
        inbound, caller = Inbound(http, is_last=self.draining), None
        try:
            async with inbound.deadline:
                self.in_progress.add(inbound)
                session, digest = await self._sessions.authenticate(_token(http), is_call=route.is_call)
                caller = Caller(session, digest, inbound)
                return await _send(inbound, await self._serve(route, session, caller, http))
        except (Refusal, Gone, TimeoutError) as error:
            # A name for the error would make a cycle through its traceback, and keep the body in memory.
            if caller and route.is_call and not inbound.client_is_gone:
                caller.note_refusal(_as_refusal(error, inbound))
            if inbound.stream is None:
                protocol = route.protocol or protocol_of(http.headers)
                return await _send(inbound, self._services.refuse(_as_refusal(error, inbound), protocol))
            return inbound.abort()
        finally:
            self.in_progress.discard(inbound)
            if caller and caller.refused_for and (recorder := self._services.recorder):
                recorder.note_refusal(caller, caller.refused_for, inbound.began_at)
            if reservation := http.get(RESERVATION):
                session.requests -= 1
                reservation.close()

    async def _serve(
        self, route: _Route, session: Session, caller: Caller, http: web.Request
    ) -> web.StreamResponse:
        run_uid = caller.run.metadata.uid
        http[RESERVATION] = reservation = Reservation(self._memory, run_uid)
        session.requests += 1
        if session.requests > REQUESTS_PER_RUN:
            raise refusals.too_many(f"this run has {REQUESTS_PER_RUN} requests in flight")
        try:
            body = await request_body.receive(http, reservation, route.limit)
            if route.protocol:
                await request_body.reserve_for_parsing(body, reservation, route.protocol)
            if wait := self._loop_time.book(run_uid, reservation.request_bytes):
                await asyncio.sleep(wait)
        except (Refusal, asyncio.CancelledError):
            if route.is_call and caller.has_hung_up:
                OpenCall(self._services.breaker, caller).abandon()
            raise
        answer = route.serve(caller, body)
        del body  # the route now has the only copy, and can free it
        return await answer


async def _send(inbound: Inbound, response: web.StreamResponse) -> web.StreamResponse:
    """A large answer stays in memory until the client has read it, so it is sent while it is counted."""
    if inbound.is_last and not response.prepared:  # closing unannounced would drop the next call
        response.force_close()
    if isinstance(response, web.Response) and (response.content_length or 0) > _SENT_AT_ONCE_BYTES:
        inbound.stream = response
        with suppress(ConnectionError):
            await response.prepare(inbound.http)
            await response.write_eof()
        response.body = None  # aiohttp keeps a connection's last response until its next request
    return response


def _as_refusal(error: Exception, inbound: Inbound) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, Gone):
        return refusals.unauthorized()
    if inbound.client_is_gone:
        return refusals.client_gone()
    return Refusal(504, "Timeout", f"no answer within {LONGEST_SECONDS} seconds", "timeout")


def _quotes_no_request(record: logging.LogRecord) -> bool:
    """aiohttp logs the bytes that it could not parse, and they may be a token or a prompt."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError)


def _token(http: web.Request) -> str:
    scheme, _, token = http.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    token = http.headers.get("x-api-key") or http.headers.get("x-goog-api-key", "")
    # Only Gemini's routes take it in the query, since an upstream's query is passed on.
    return token or (http.query.get("key", "") if "role" in http.match_info else "")
