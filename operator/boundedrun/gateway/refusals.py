"""The ways in which the gateway says no. Each is sent in the client's own protocol."""

import re

from aiohttp import web

from boundedrun.api.reasons import Unserved
from boundedrun.core.routing.gate import NotAdmitted
from boundedrun.providers.protocols import Protocol

REASON_HEADER = "x-boundedrun-reason"
_AS_EVENT = 200
_AI_SDK = re.compile(r"\bai-sdk")


class Refusal(Exception):
    def __init__(
        self,
        status: int,
        reason: str,
        message: str,
        code: str,
        retry_after: int | None = None,
        *,
        counts_as: Unserved | None = None,
    ) -> None:
        """`counts_as` is the reason under which the call stands in status as unserved, if it does."""
        super().__init__(message)
        self.status, self.reason, self.code, self.retry_after = status, reason, code, retry_after
        self.counts_as = counts_as or (Unserved.LADDER_EXHAUSTED if status >= 500 else None)

    def response(self, protocol: Protocol, user_agent: str = "") -> web.Response:
        headers = {REASON_HEADER: self.reason, "x-should-retry": "true" if self.retry_after else "false"}
        if self.retry_after:
            headers["Retry-After"] = str(self.retry_after)
        if self.status == _AS_EVENT:
            body = protocol.error_event(self.code, f"boundedrun: {self}")
            return web.Response(body=body, headers=headers, content_type="text/event-stream")
        # Vercel's AI SDK, which opencode is built on, retries every 429 whatever its body and headers say.
        is_final_429 = self.status == 429 and not self.retry_after
        status = 402 if is_final_429 and _AI_SDK.search(user_agent) else self.status
        body = protocol.error_body(status, self.code, f"boundedrun: {self}")
        return web.Response(status=status, body=body, headers=headers, content_type="application/json")


Outcome = web.StreamResponse | Refusal
"""What a call comes to."""


def stopped(reason: str, message: str) -> Refusal:
    """Most clients take this 429 as final, whereas Codex retries a 402 six times."""
    return Refusal(429, reason, f"{reason}: {message}", "insufficient_quota")


def unavailable(
    reason: str, message: str, retry_after: float = 1, counts_as: Unserved = Unserved.GATEWAY_BUSY
) -> Refusal:
    """Retry-After is at most a minute: some clients give up past that, and others sleep for all of it."""
    seconds = min(max(round(retry_after), 1), 60)
    return Refusal(503, reason, message, "service_unavailable", seconds, counts_as=counts_as)


def no_rung(why: NotAdmitted, retry_after: float, *, is_own_failure: bool = False) -> Refusal:
    counts_as = Unserved.REQUEST_FAILED if is_own_failure else Unserved(why.exhausts_as)
    return unavailable(why.reason, why.message, retry_after, counts_as)


def no_fit_rung(message: str) -> Refusal:
    """The request is sound, so unlike a caller's own 400 this counts as a role's last call."""
    return Refusal(400, "NoFitRung", message, "invalid_request", counts_as=Unserved.REQUEST_FAILED)


def no_ladder(why: NotAdmitted) -> Refusal:
    """For a call that has nothing to try: its ladder, role or upstream is not to be had."""
    return unavailable(why.reason, why.message, 5, Unserved.LADDER_EXHAUSTED)


def broken_stream(message: str, code: str, counts_as: Unserved) -> Refusal:
    return Refusal(502, "StreamBroken", message, code or "server_error", counts_as=counts_as)


def not_in_spec(reason: Unserved, message: str, code: str) -> Refusal:
    return Refusal(404, reason, message, code, counts_as=reason)


def too_many(message: str, retry_after: int = 1) -> Refusal:
    return Refusal(
        429, "TooManyRequests", message, "rate_limit_exceeded", retry_after, counts_as=Unserved.GATEWAY_BUSY
    )


def invalid(
    message: str, status: int = 400, reason: str = "BadRequest", code: str = "invalid_request"
) -> Refusal:
    return Refusal(status, reason, message, code, counts_as=Unserved.REQUESTS_REFUSED)


def too_large(message: str) -> Refusal:
    return invalid(message, 413, "TooLarge", "request_too_large")


def too_long(message: str, *, as_event: bool) -> Refusal:
    """Clients look for this wording and code, and then shorten the conversation."""
    status = _AS_EVENT if as_event else 400
    return invalid(f"prompt is too long: {message}", status, "ContextWindow", "context_length_exceeded")


def unauthorized() -> Refusal:
    message = "this is not the token of a run's current start; send BOUNDEDRUN_TOKEN as the API key"
    return Refusal(401, "Unauthorized", message, "invalid_api_key")


def client_gone() -> Refusal:
    return Refusal(499, "ClientGone", "the client hung up", "invalid_request")


def ledger_away() -> Refusal:
    return unavailable(
        Unserved.LEDGER_UNAVAILABLE,
        "the API server, which keeps the ledger, is not answering",
        5,
        Unserved.LEDGER_UNAVAILABLE,
    )


def budget_held() -> Refusal:
    return unavailable(
        Unserved.BUDGET_HELD, "calls in flight hold the rest of the budget", 1, Unserved.BUDGET_HELD
    )
