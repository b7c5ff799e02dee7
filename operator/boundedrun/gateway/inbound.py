"""A client's request in progress. One sweep bounds each in time, notices hang-ups and sends keep-alives."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf

from aiohttp import web

from boundedrun.runtime.tasks import Tasks

LONGEST_SECONDS = 3600
EVENTS = ("Content-Type", "text/event-stream; charset=utf-8")
_SWEEP_SECONDS = 0.25
_FIRST_KEEPALIVE_SECONDS = 45
"""The first one commits us to a 200, and clients do not retry an error inside a stream, so it comes late."""
_KEEPALIVE_SECONDS = 15
_PAUSED_KEEPALIVE_SECONDS = 2
"""A pause must outlast any client, and httpx waits only 5 s by default."""
_PROCESSING = b"HTTP/1.1 102 Processing\r\n\r\n"
_BEFORE_JSON = b" "
JSON = ("Content-Type", "application/json")
_PROXY_HEADERS = ("Via", "X-Forwarded-For", "X-Forwarded-Proto")


@dataclass(eq=False, slots=True)
class Inbound:
    http: web.Request
    deadline: asyncio.Timeout = field(default_factory=lambda: asyncio.timeout(None))
    began_at: float = field(default_factory=time.time)
    is_last: bool = False
    """The replica is draining, so the answer tells the client to open a new connection."""
    stream: web.StreamResponse | None = None
    """Set once the response has begun, if only with a keep-alive."""
    has_output: bool = False
    keepalive: bytes = b""
    """Set while a call is open that is streamed or has paused: what to send when the client hears nothing."""
    first_keepalive: float = _FIRST_KEEPALIVE_SECONDS
    later_keepalives: float = _KEEPALIVE_SECONDS
    is_interim: bool = False
    """Until the response begins, keep-alives are interim responses, which commit us to no status."""
    paused_seconds: float = 0
    """Time that does not count against `LONGEST_SECONDS`."""
    silent_seconds: float = 0
    on_hang_up: Callable[[float], bool] | None = None
    """Called at each sweep once the client is gone. It says whether the request should go on regardless."""

    @property
    def user_agent(self) -> str:
        return self.http.headers.get("User-Agent", "")

    @property
    def client_is_gone(self) -> bool:
        transport = self.http.transport
        return transport is None or transport.is_closing()

    async def send(self, events: bytes, headers: Sequence[tuple[str, str]] = (EVENTS,)) -> web.StreamResponse:
        """Begins the response with `headers`, if it has not begun."""
        self.silent_seconds, stream = 0, self.stream
        try:
            if stream is None:
                self.stream = stream = web.StreamResponse(headers=headers)
                if self.is_last:
                    stream.force_close()
                await stream.prepare(self.http)
            await stream.write(events)
        except ConnectionError:
            pass  # the client has gone, and we read on for the usage
        assert stream is not None
        return stream

    def abort(self) -> web.StreamResponse:
        """Ends a response that has begun. A cut connection is the one end that no client takes for clean."""
        if self.http.transport:
            self.http.transport.abort()
        assert self.stream is not None
        return self.stream

    async def keep_alive(self) -> None:
        transport = self.http.transport
        if not (self.keepalive and transport):  # the call may have ended since the sweep
            return
        if self.is_interim and self.stream is None:
            self.silent_seconds = 0
            transport.write(_PROCESSING)
        else:
            await self.send(self.keepalive, [JSON if self.keepalive == _BEFORE_JSON else EVENTS])

    @contextmanager
    def paused(self, event: bytes | None) -> Iterator[None]:
        """Stops the request's clock, and keeps its client listening from now until its answer comes.

        `event` is the keep-alive of a stream. It is empty for an answer that will be JSON, and None for one
        of unknown type, to which nothing can be added.
        """
        # Gemini CLI and the SDKs of OpenAI and Anthropic retry a failed request, but not a broken stream.
        is_sdk = self.http.headers.get("x-stainless-lang") == "python" or "GeminiCLI" in self.user_agent
        takes_interim = is_sdk or (event is None and self.user_agent.startswith("python-httpx/"))
        is_direct = not any(name in self.http.headers for name in _PROXY_HEADERS)  # Proxies drop them.
        self.is_interim = takes_interim and is_direct and self.http.version >= (1, 1)
        if event is not None or self.is_interim:
            self.keepalive = self.keepalive or event or _BEFORE_JSON
        self.first_keepalive = self.later_keepalives = _PAUSED_KEEPALIVE_SECONDS
        since, before = time.time(), self.paused_seconds
        self.silent_seconds, self.paused_seconds = since - self.began_at, inf
        try:
            yield
        finally:
            self.paused_seconds = before + time.time() - since


async def sweep(requests: set[Inbound], tasks: Tasks) -> None:
    loop = asyncio.get_running_loop()
    while True:
        await asyncio.sleep(_SWEEP_SECONDS)
        now = time.time()
        for inbound in requests:
            is_gone = inbound.client_is_gone
            is_unwanted = is_gone and not (inbound.on_hang_up and inbound.on_hang_up(now))
            is_overdue = inbound.began_at + inbound.paused_seconds < now - LONGEST_SECONDS
            if (is_unwanted or is_overdue) and inbound.deadline.when() is None:
                inbound.deadline.reschedule(loop.time())
            elif inbound.keepalive and not is_gone:
                inbound.silent_seconds += _SWEEP_SECONDS
                patience = inbound.first_keepalive if inbound.stream is None else inbound.later_keepalives
                if inbound.silent_seconds >= patience:
                    tasks.spawn(inbound.keep_alive())
