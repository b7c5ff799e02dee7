"""Makes a request ready for a rung, and asks the provider's free route how many tokens it has."""

import asyncio
import time

import aiohttp

from boundedrun.api.ladder_status import Overrun
from boundedrun.core.budget.amount import NOTHING
from boundedrun.core.budget.local_ledger import Ask
from boundedrun.core.routing.choice import Skip
from boundedrun.fleet.rungs import LiveRung
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.call.dispatch import Dispatch
from boundedrun.gateway.services import Services
from boundedrun.providers.backends.failures import classify
from boundedrun.providers.call import Call, Unfit, prepare
from boundedrun.providers.request import Request

_LARGEST_ANSWER = 65536
_PATIENCE_SECONDS = 10
_FAILURES_WORTH_WAITING_OUT = 2


def prepare_for(caller: Caller, rung: LiveRung, request: Request, overrun: Overrun | None) -> Call | Skip:
    left = caller.ledger.left
    assert rung.target
    if start := caller.run.status.start:
        caller.hints.paused_seconds = start.paused_seconds
    try:
        return prepare(
            request,
            rung.target,
            caller.headers,
            caller.hints,
            left.tokens,
            left.pico,
            overrun=overrun,
            prompt_cache=caller.run.spec.prompt_cache == "Auto",
        )
    except Unfit as unfit:
        return Skip(rung.label, unfit.reason, str(unfit))


def _count_route(rung: LiveRung) -> str:
    return f"{rung.revision}/count"


def count_is_back_at(services: Services, rung: LiveRung) -> float | None:
    """None unless the counting route has only just begun to fail, and so is likely to answer again."""
    health = services.health.known.get(_count_route(rung))
    return health.resting_until if health and 0 < health.failures <= _FAILURES_WORTH_WAITING_OUT else None


async def providers_count(services: Services, caller: Caller, rung: LiveRung, call: Call) -> int | None:
    """None if it cannot be had now. The route has limits of its own, so it rests apart from the rung."""
    health, route, url = services.health, _count_route(rung), call.count_url
    known = health.known.get(rung.revision)
    if url is None or (known and not known.up) or health.resting(route, sent_at := time.time()):
        return None
    dispatch, count = Dispatch(services, caller, rung, "count"), None
    result = dispatch.result
    result.judges_rung = False

    async def exchange() -> None:
        nonlocal count
        result.confirm(NOTHING)
        try:
            async with (
                asyncio.timeout(_PATIENCE_SECONDS),
                await dispatch.send("POST", url, call.headers, call.encode_count()) as answer,
            ):
                body = await dispatch.read(answer, _LARGEST_ANSWER)
        except TimeoutError as error:
            raise aiohttp.ServerTimeoutError from error
        result.outcome = "Counted" if answer.ok else "NotCounted"
        if answer.status == 200:
            count = rung.endpoint.backend.count_in(body)
            health.answered(route, sent_at, time.time())
        else:
            result.failure = classify(rung.endpoint, answer.status, answer.headers, body, time.time())

    await dispatch.run(Ask(NOTHING), exchange)
    if result.failure and not result.failure.callers_fault:
        health.failed(route, result.failure, sent_at, time.time())
    return count
