"""`/upstream/PROVIDER/…`: any other HTTP API, behind the same ceilings, pace and rests as a model."""

import time
from dataclasses import replace

import aiohttp
from aiohttp import web
from yarl import URL

from boundedrun.api import units
from boundedrun.api.reasons import Admission, Unserved
from boundedrun.core import plain_http
from boundedrun.core.budget.amount import Amount
from boundedrun.core.budget.local_ledger import Ask
from boundedrun.core.routing.choice import PATIENCE_SECONDS
from boundedrun.core.routing.gate import NotAdmitted, Skip
from boundedrun.core.start import last_calls
from boundedrun.fleet.live_ladders import LiveLadder
from boundedrun.fleet.rungs import BrokenRung, LiveRung
from boundedrun.gateway import refusals
from boundedrun.gateway.call import observers
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.call.dispatch import Dispatch, transport_failure
from boundedrun.gateway.call.open_call import OpenCall
from boundedrun.gateway.call.pausing import through_pauses
from boundedrun.gateway.limits.cache import CACHE_HEADER, Answer, Key, key_of
from boundedrun.gateway.refusals import Outcome, Refusal
from boundedrun.gateway.services import Services
from boundedrun.providers.backends.failures import classify
from boundedrun.providers.protocols import protocol_of

LARGEST_ANSWER = 32 * 1024 * 1024
METHODS = ("GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE")
"""Not TRACE, which would hand the key back."""

_OF_ONE_HOP = {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "te", "trailer"}
_OF_ONE_HOP |= {"transfer-encoding", "upgrade", "content-length", "content-encoding"}
_NOT_SENT = _OF_ONE_HOP | {
    "host",
    "expect",
    "accept-encoding",
    "authorization",
    "x-api-key",
    "api-key",
    "x-goog-api-key",
}
_NOT_SENT |= {"x-http-method-override", "x-original-url", "x-rewrite-url", "x-forwarded-host"}
_NOT_RETURNED = _OF_ONE_HOP | {"set-cookie"}  # a session would be as good as the key


async def call_upstream(services: Services, caller: Caller, body: bytes) -> web.StreamResponse:
    call, exchange = OpenCall(services.breaker, caller), _Exchange(services, caller, body)
    assert caller.inbound
    try:
        outcome = await call.follow(through_pauses(services, caller, exchange.serve, None))
    finally:
        caller.inbound.keepalive = b""
    return services.refuse(outcome, protocol_of(())) if isinstance(outcome, Refusal) else outcome


class _Exchange:
    def __init__(self, services: Services, caller: Caller, body: bytes) -> None:
        assert caller.inbound
        self._services, self._caller, self._http, self._body = services, caller, caller.inbound.http, body
        path, mark, query = self._http.raw_path.partition("?")
        self._name, slash, self._tail = path.split("/", 2)[2].partition("/")
        self._rest = slash + self._tail + mark + query
        self._response: web.Response | None = None

    async def serve(self) -> Outcome:
        caller, services, give_up_at = self._caller, self._services, time.time() + PATIENCE_SECONDS
        if refusal := await caller.check(time.time()) or self._fault():
            return refusal
        caller.role = last_calls.upstream_role(self._name)
        while True:
            rung = self._rung()
            if isinstance(rung, NotAdmitted):
                return refusals.no_ladder(rung)
            outcome = self._from_cache(rung)
            outcome = await self._send(rung) if outcome is None else outcome
            if not isinstance(outcome, Skip):
                return outcome
            now, retry_at = time.time(), outcome.retry_at or 0
            if now >= give_up_at:
                return refusals.no_rung(
                    NotAdmitted("Resting", str(outcome), Unserved.LADDER_EXHAUSTED), retry_at - now
                )
            await services.health.await_news(retry_at - now, at_most=give_up_at - now)

    def _fault(self) -> Refusal | None:
        if self._http.method not in METHODS:
            return refusals.invalid(f"the method must be one of {', '.join(METHODS)}", 405)
        if self._name not in self._caller.run.spec.upstreams:
            message = f"{self._name[:64]!r} is not in this run's spec.upstreams"
            return refusals.not_in_spec(Unserved.UNKNOWN_UPSTREAM, message, "invalid_request")
        if not (self._rest.isascii() and self._rest.isprintable()) or "#" in self._rest:
            return refusals.invalid("the path and the query must be percent-encoded")
        if not all(value.expandtabs().isprintable() for value in self._http.headers.values()):
            return refusals.invalid("a header is not UTF-8 text")
        if not plain_http.stays_inside(self._tail):
            return refusals.invalid("the path may not leave the provider's base URL")
        return None

    def _rung(self) -> LiveRung | NotAdmitted:
        ladder = self._services.fleet.ladder_for(self._caller.run)
        found = ladder.upstreams.get(self._name) if isinstance(ladder, LiveLadder) else ladder
        if found is None:
            return NotAdmitted(
                Admission.UPSTREAM_NOT_FOUND, f'the ladder has no provider "{self._name}" of type http'
            )
        return NotAdmitted(found.skip.reason, str(found.skip)) if isinstance(found, BrokenRung) else found

    def _headers(self, rung: LiveRung) -> list[tuple[str, str]]:
        auth = rung.endpoint.authorized({})
        passed_on = [
            (name, value)
            for name, value in self._http.headers.items()
            if (lower := name.lower()) not in _NOT_SENT
            and lower not in auth
            and not lower.startswith("x-boundedrun")
        ]
        return [*passed_on, *auth.items()]

    def _cache_key(self, rung: LiveRung) -> Key | None:
        """All headers are in it, which covers `Vary`; so is the count of writes, which ends reuse."""
        caller = self._caller
        if self._http.method != "GET" or self._body or caller.run.spec.cache == "Never":
            return None
        uid = caller.run.metadata.uid
        writes = caller.state.lasting.upstream_writes
        return key_of(uid, rung.revision, writes, self._rest, self._headers(rung))

    def _from_cache(self, rung: LiveRung) -> web.Response | Skip | Refusal | None:
        key = None if plain_http.wants_fresh(self._http.headers) else self._cache_key(rung)
        if key is None or (answer := self._services.cache.get(key, time.time())) is None:
            return None
        observers.observe_reuse(self._services, self._caller, rung, "http", [])
        return web.Response(body=answer.body, headers=[*answer.headers, (CACHE_HEADER, "hit")])

    async def _send(self, rung: LiveRung) -> web.Response | Skip | Refusal:
        setback = self._caller.state.setbacks.facing(None).get(rung.revision)
        if setback and time.time() < setback.retry_at:
            return Skip(rung.label, setback.reason, setback.message, setback.retry_at)
        dispatch = Dispatch(self._services, self._caller, rung, "http")
        price = units.to_pico(rung.endpoint.provider.cost_usd_per_call or 0)
        obstacle = await dispatch.run(Ask(Amount(0, price, 1)), lambda: self._exchange(dispatch, price))
        failure = dispatch.result.failure
        if obstacle:
            return obstacle
        if failure is None:
            assert self._response is not None
            return self._response
        # What was sent is never sent again: only the caller knows whether that is safe.
        text = str(Skip(rung.label, failure.reason, failure.message))
        # No probe can test an upstream, so only its 500 is taken to follow from the request.
        fault = Unserved.REQUEST_FAILED if dispatch.result.status == 500 else Unserved.LADDER_EXHAUSTED
        if self._response is None:
            return Refusal(502, failure.reason, text, "bad_gateway", counts_as=fault)
        self._caller.passed_on = fault, text
        return self._response

    async def _exchange(self, dispatch: Dispatch, price: int) -> None:
        rung, method = dispatch.result.rung, self._http.method
        key = self._cache_key(rung)
        url = URL(f"{URL(rung.endpoint.base_url)}".rstrip("/") + self._rest, encoded=True)
        try:
            async with await dispatch.send(method, url, self._headers(rung), self._body or None) as upstream:
                body = rung.endpoint.redact(await dispatch.read(upstream, LARGEST_ANSWER))
        except aiohttp.ClientError as error:
            # Unlike a model's provider, a plain API may well have acted on a request that it then reset.
            dispatch.result.fail(transport_failure(error, has_headers=True), time.time())
            return
        finally:
            self._caller.state.lasting.upstream_writes += method not in ("GET", "HEAD", "OPTIONS")
        _settle(dispatch, upstream, price)

        headers = [
            (name, self._returned(name.lower(), value, rung))
            for name, value in upstream.headers.items()
            if name.lower() not in _NOT_RETURNED
        ]
        now = time.time()
        if key and upstream.status == 200 and (seconds := plain_http.reusable_for(upstream.headers, now)) > 0:
            self._services.cache.put(key, Answer(body, headers, now + seconds))
        self._response = web.Response(status=upstream.status, body=body, headers=headers)

    def _returned(self, name: str, value: str, rung: LiveRung) -> str:
        """A header's value without the key, and with redirects and links to further pages pointed at us."""
        value = rung.endpoint.redact(value.encode(errors="replace")).decode()
        if name not in ("location", "link"):
            return value
        base_url, ours = f"{rung.endpoint.base_url}/", f"/upstream/{self._name}/"
        base_path = URL(base_url).raw_path
        if value.startswith(base_path) and not value.startswith("//"):
            return ours + value.removeprefix(base_path)
        return value.replace(base_url, f"{self._http.scheme}://{self._http.host}{ours}")


def _settle(dispatch: Dispatch, upstream: aiohttp.ClientResponse, price: int) -> None:
    """Every request that arrives counts in `calls`. One that is plainly rejected costs no money."""
    result, status, now = dispatch.result, upstream.status, time.time()
    if status == 429 or status >= 500:
        failure = classify(result.rung.endpoint, status, upstream.headers, b"", now)
        result.fail(replace(failure, callers_fault=False), now)
        result.confirm(result.charge._replace(calls=1))
    else:
        result.confirm(Amount(0, price if status < 400 else 0, 1))
        dispatch.answered(upstream.headers)
