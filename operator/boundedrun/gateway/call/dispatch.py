"""One request to one provider: hold its worst case, wait for a turn, send it, and settle once."""

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence

import aiohttp
from yarl import URL

from boundedrun.core.budget.local_ledger import Ask, Hold, Short
from boundedrun.core.ratelimit.pace import Sent
from boundedrun.core.routing.choice import Skip
from boundedrun.fleet.rungs import LiveRung
from boundedrun.gateway import refusals
from boundedrun.gateway.call import observers
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.limits.daily_limit import DailyLimit
from boundedrun.gateway.refusals import Refusal
from boundedrun.gateway.services import Services
from boundedrun.providers.backends.failures import Failure, bad_answer, headroom
from boundedrun.providers.errors import NoCredentials
from boundedrun.providers.pricing.billing import Billing

LARGEST_ANSWER = 128 * 1024 * 1024
HOLD_OUTDATED = "HoldOutdated"
"""While the call waited, another one showed that the rung bills more than this one is held for."""
_CONNECT_SECONDS = 10
_NEVER_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    aiohttp.InvalidURL,
)
_RESETS = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientConnectionResetError)


class _TooLarge(Exception):
    pass


def transport_failure(error: aiohttp.ClientError, *, has_headers: bool) -> Failure:
    """Only the kind of error is named: its text can hold a proxy's password."""
    name = type(error).__name__
    if isinstance(error, _NEVER_SENT):
        return Failure("Unreachable", name, Billing.NOTHING)
    if isinstance(error, TimeoutError):
        return Failure("Timeout", name, Billing.HOLD)
    is_reset = isinstance(error, _RESETS) and not has_headers
    return Failure("ConnectionLost", name, Billing.HOLD_IF_LATE if is_reset else Billing.HOLD)


class Dispatch:
    hold: Hold
    """Set before the exchange begins."""

    def __init__(
        self, services: Services, caller: Caller, rung: LiveRung, protocol: str, skipped: Sequence[Skip] = ()
    ) -> None:
        self._services, self._caller = services, caller
        self.result = caller.begin_result(rung, protocol, skipped)
        self.gathering = services.gathering
        self._throttle = services.throttles.by_account.get(rung.account)
        self._turn: Sent | None = None
        self._daily: DailyLimit | None = None
        """Set once the hold has been taken from the provider's limits by the day."""
        self._is_accepted = False
        self._overrun = services.health.overruns.get(rung.revision)

    async def run(self, ask: Ask, exchange: Callable[[], Awaitable[None]]) -> Skip | Refusal | None:
        """Runs `exchange`, which sends and fills in `result`. Gives whatever stood in its way."""
        caller, result = self._caller, self.result
        hold = await caller.ledger.reserve(ask)
        if isinstance(hold, Short):
            return await caller.fall_short(hold)
        if isinstance(hold, Refusal):
            return hold
        self.hold = hold
        try:
            if obstacle := await self._await_turn():
                return obstacle
            # From here on the hold is the charge, until the true figure is known.
            result.sent_at = result.heard_at = time.time()
            result.charge, result.estimated = hold.amount, True
            result.output_tokens = ask.uncapped_output + ask.each.tokens * hold.cap
            caller.in_flight, caller.state.with_provider[result] = result, caller.inbound
            await exchange()
        except aiohttp.ClientError as error:
            result.fail(transport_failure(error, has_headers=result.status is not None), time.time())
        except NoCredentials as error:
            result.fail(Failure("NoCredentials", str(error), Billing.NOTHING), time.time())
        except _TooLarge as error:
            result.fail(bad_answer(str(error)), time.time())
        except Refusal as refusal:  # there is no memory for the answer
            return refusal.with_traceback(None)
        finally:
            caller.in_flight = None
            caller.state.with_provider.pop(result, None)
            self._settle()
        return None

    async def send(
        self,
        method: str,
        url: str | URL,
        headers: Mapping[str, str] | Iterable[tuple[str, str]],
        body: bytes | None,
        *,
        on_new_connection: bool = False,
    ) -> aiohttp.ClientResponse:
        services, endpoint = self._services, self.result.rung.endpoint
        if endpoint.signer:
            headers = await endpoint.signer.sign(method, str(url), dict(headers), body or b"")
        response = await (services.unpooled_client if on_new_connection else services.pooled_client).request(
            method,
            url,
            headers=headers,
            data=body,
            ssl=endpoint.ssl,
            proxy=endpoint.proxy,
            allow_redirects=False,  # the key would go along
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS, sock_read=self.result.rung.timeout),
        )
        self.result.status = response.status
        if endpoint.signer:
            endpoint.signer.note_status(response.status)
        return response

    async def read(self, response: aiohttp.ClientResponse, limit: int = LARGEST_ANSWER) -> bytes:
        parts, size, reservation = [], 0, self._caller.reservation
        while data := await response.content.readany():
            parts.append(data)
            if (size := size + len(data)) > limit:
                raise _TooLarge(f"the answer is larger than {limit} bytes")
            if reservation:
                await reservation.take_answer(len(data))
        return b"".join(parts)

    def accepted(self, headers: Mapping[str, str]) -> None:
        """Widens the pace as soon as output begins, so that other calls need not wait out a long stream."""
        if self._throttle and not self._is_accepted:
            self._is_accepted = True
            self._throttle.widen(headroom(headers))

    def answered(self, headers: Mapping[str, str]) -> None:
        self.result.outcome = "Answered"
        self.accepted(headers)

    async def _await_turn(self) -> Skip | Refusal | None:
        caller, rung, health = self._caller, self.result.rung, self._services.health
        if daily := self._services.throttles.daily.get(rung.account):
            if (retry_at := await daily.take(self.hold.amount)) is not None:
                return Skip(rung.label, "DailyLimit", "the provider's limit for today has no room", retry_at)
            self._daily = daily
        if self._throttle and not health.resting(rung.revision, time.time()):
            self._turn = await self._throttle.acquire(
                self.result.run.uid, rung.revision, self.hold.amount.tokens
            )
        now = time.time()
        if refusal := await caller.check(now):
            return refusal
        if self._turn and await health.may_call(rung.revision, now):
            if health.overruns.get(rung.revision) != self._overrun:
                return Skip(rung.label, HOLD_OUTDATED)
            return refusals.client_gone() if caller.has_hung_up else None
        if resting := health.resting(rung.revision, time.time()):
            return Skip(rung.label, resting.reason, resting.message, resting.resting_until)
        return Skip(rung.label, "Busy", "no turn within the provider's limits", now + 1)

    def _settle(self) -> None:
        result, services, caller = self.result, self._services, self._caller
        # A lone test that fails says nothing of the pace, which the provider's other rungs share.
        is_too_fast = result.outcome == "RateLimited" and not services.health.is_test(
            result.rung.revision, result.sent_at or 0
        )
        # Google answers 429 both for a rate limit and for a full flex tier. A standard call will tell which.
        if self._throttle and self._turn and is_too_fast and not result.rung.service_tier:
            self._throttle.narrow(self._turn)
        caller.ledger.settle(self.hold, result.charge)
        if self._daily:  # a request counts even if it was not billed
            calls = 0 if result.sent_at is None else self.hold.amount.calls
            self._daily.settle(self.hold.amount, result.charge._replace(calls=calls))
        if result.sent_at is not None:
            observers.observe(services, caller, result)
        # Last, so that a call which this lets out of the queue finds the rung's health up to date.
        if self._throttle and self._turn:
            self._throttle.release(self._turn, result.charge.tokens)
