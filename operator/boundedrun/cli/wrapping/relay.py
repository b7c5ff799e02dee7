"""A port on loopback that leads to the gateway through the API server's proxy for Services.

That needs a right on one Service, where a port-forward would need one on every pod beside it, and it goes on
working while replicas come and go. Each request carries the user's credentials, so the relay takes only
those with the run's token, and lets none of them choose where it goes or whom it acts as.
"""

import asyncio
import hmac
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote, unquote_plus

import aiohttp
from aiohttp import web
from yarl import URL

from boundedrun.cli.client.connection import Connection
from boundedrun.cli.errors import Failure

TOKEN_HEADER = "x-api-key"
"""The API server takes `Authorization` for itself."""

_OF_ONE_HOP = ("connection", "keep-alive", "proxy-", "trailer", "transfer-encoding", "upgrade")
_OF_IDENTITY = ("authorization", "cookie", "impersonate-", "x-remote-", TOKEN_HEADER, "x-goog-api-key")
_NOT_SENT = (*_OF_ONE_HOP, *_OF_IDENTITY, "host", "expect")


@contextmanager
def serving(cluster: Connection, proxy: str, token: str) -> Iterator[str]:
    """Yields the relay's address. It serves from a thread of its own."""
    loop, relay = asyncio.new_event_loop(), _Relay(cluster, proxy, token)
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield asyncio.run_coroutine_threadsafe(relay.start(), loop).result()
    finally:
        asyncio.run_coroutine_threadsafe(relay.stop(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class _Relay:
    def __init__(self, cluster: Connection, proxy: str, token: str) -> None:
        self._cluster, self._proxy, self._token = cluster, proxy, token

    async def start(self) -> str:
        self._client = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._cluster.tls, limit=0),
            timeout=aiohttp.ClientTimeout(sock_connect=10),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        # The gateway must see a client hang up, since it sends a paused call only for one that still waits.
        server = web.Server(self._handle, handler_cancellation=True, access_log=None, auto_decompress=False)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def stop(self) -> None:
        await self._runner.cleanup()
        await self._client.close()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if not any(hmac.compare_digest(each, self._token.encode()) for each in _offered_tokens(request)):
            return _error(401, "this address serves one run, and the request lacks that run's token")
        path, _, query = request.raw_path.partition("?")
        if not path.startswith("/") or ".." in unquote(path).replace("\\", "/").split("/"):
            return _error(400, "the path may not lead out of the gateway")
        # The API server's audit log records each query, so the token must not travel in one.
        query = "&".join(pair for pair in query.split("&") if unquote_plus(pair) != f"key={self._token}")
        url = URL(f"{self._cluster.host}{self._proxy}{path}{query and '?'}{query}", encoded=True)
        response = web.StreamResponse()
        try:
            await self._pass_on(request, url, response)
        except (aiohttp.ClientError, OSError, Failure) as error:
            if not response.prepared:
                return _error(502, f"the cluster's API server did not pass the call on: {error}")
            if request.transport:  # A clean end would make half an answer look whole.
                request.transport.abort()
        return response

    async def _pass_on(self, request: web.BaseRequest, url: URL, response: web.StreamResponse) -> None:
        headers = [(name, v) for name, v in request.headers.items() if not name.lower().startswith(_NOT_SENT)]
        headers.append((TOKEN_HEADER, self._token))
        headers += await asyncio.to_thread(self._cluster.headers)
        if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        async with self._client.request(
            request.method,
            url,
            headers=headers,
            data=await request.content.read() or None,
            allow_redirects=False,
            proxy=self._cluster.proxy,
            server_hostname=self._cluster.server_name,
        ) as answer:
            response.set_status(answer.status)
            response.headers.extend(
                (name, v) for name, v in answer.headers.items() if not name.lower().startswith(_OF_ONE_HOP)
            )
            await response.prepare(request)
            async for piece in answer.content.iter_any():
                await response.write(piece)


def _offered_tokens(request: web.BaseRequest) -> Iterator[bytes]:
    headers = request.headers
    bearer = headers.get("Authorization", "").partition(" ")[2].strip()
    for text in (bearer, headers.get(TOKEN_HEADER), headers.get("x-goog-api-key"), request.query.get("key")):
        yield (text or "").encode(errors="replace")


def _error(status: int, message: str) -> web.Response:
    """In the shape that the clients of every protocol can show."""
    error = {"type": "api_error", "code": status, "message": f"boundedrun wrap: {message}"}
    return web.json_response({"type": "error", "error": error}, status=status)
