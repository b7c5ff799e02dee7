"""Sends a paused call and its retries once.

A client that gives up on a call usually closes its connection, and the call is dropped. But a proxy may keep
the connection open. Then the latest try is the one that is sent, and the earlier ones get its answer.
"""

from typing import Self

from aiohttp import web

from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.limits.cache import CACHE_HEADER
from boundedrun.gateway.runs.start_state import Try
from boundedrun.providers.request import Request

_TOGETHER_SECONDS = 0.5
"""Identical calls that arrive this close together are samples, and each gets an answer of its own."""
_RETRY_COUNT = "x-stainless-retry-count"
"""OpenAI's and Anthropic's SDKs number their tries, so with them there is no need to guess."""


class HeldCall:
    def __init__(self, caller: Caller, request: Request | None) -> None:
        assert caller.inbound
        self._caller, self._held = caller, caller.state.held_calls
        self._digest = request.digest if request else None
        self._try = Try(caller.inbound.began_at)

    def __enter__(self) -> Self:
        if self._digest is not None:
            tries = self._held.setdefault(self._digest, [])
            if earlier := next((each for each in reversed(tries) if self._is_retry_of(each)), None):
                earlier.retry = self._try
                self._caller.shares_answer_with = self._try
            tries.append(self._try)
        return self

    def __exit__(self, *_: object) -> None:
        self._try.is_over.set()
        if self._digest is not None:
            self._held[self._digest].remove(self._try)
            if not self._held[self._digest]:
                del self._held[self._digest]

    def _is_retry_of(self, earlier: Try) -> bool:
        if earlier.retry and not earlier.retry.is_over.is_set():
            return False
        if count := self._caller.headers.get(_RETRY_COUNT):
            return count != "0"
        return self._try.began_at - earlier.began_at >= _TOGETHER_SECONDS

    async def answer_to_its_retry(self) -> web.Response | None:
        """None if no later try got an answer, so that this one must be sent itself."""
        later = self._try.retry
        while later and not later.answer:
            await later.is_over.wait()
            later = later if later.answer else later.retry
        if later is None or later.answer is None:
            return None
        self._try.answer = answer = later.answer
        return web.Response(body=answer.body, headers=[*answer.headers, (CACHE_HEADER, "hit")])
