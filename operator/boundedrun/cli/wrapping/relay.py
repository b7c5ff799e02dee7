"""A port on loopback that leads to the gateway through the API server's proxy for Services.

That needs a right on one Service, where a port-forward would need one on every pod beside it, and it goes on
working while replicas come and go. Each request carries the user's credentials, so the relay takes only
those with the run's token, and lets none of them choose where it goes or whom it acts as.
"""

# mypy: allow-untyped-calls

import asyncio
import hmac
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote, unquote_plus

import aiohttp
from aiohttp import web
from kubernetes.client import Configuration
from yarl import URL

from boundedrun.cli.errors import Failure

TOKEN_HEADER = "x-api-key"
"""The API server takes `Authorization` for itself."""

_OF_ONE_HOP = ("connection", "keep-alive", "proxy-", "trailer", "transfer-encoding", "upgrade")
_OF_IDENTITY = ("authorization", "cookie", "impersonate-", "x-remote-", TOKEN_HEADER, "x-goog-api-key")
_NOT_SENT = (*_OF_ONE_HOP, *_OF_IDENTITY, "host", "expect")


@contextmanager
def serving(settings: Configuration, proxy: str, token: str) -> Iterator[str]:
    """Yields the relay's address. It serves from a thread of its own."""
    loop, relay = asyncio.new_event_loop(), _Relay(settings, proxy, token)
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
    def __init__(self, settings: Configuration, proxy: str, token: str) -> None:
        self._settings, self._proxy, self._token = settings, proxy, token

    async def start(self) -> str:
        self._client = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=_tls(self._settings), limit=0),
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
        url = URL(f"{self._settings.host}{self._proxy}{path}{query and '?'}{query}", encoded=True)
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
        settings = self._settings
        headers = [(name, v) for name, v in request.headers.items() if not name.lower().startswith(_NOT_SENT)]
        headers.append((TOKEN_HEADER, self._token))
        if login := await asyncio.to_thread(settings.get_api_key_with_prefix, "BearerToken"):
            headers.append(("Authorization", login.strip()))
        if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        async with self._client.request(
            request.method,
            url,
            headers=headers,
            data=await request.content.read() or None,
            allow_redirects=False,
            proxy=settings.proxy,
            server_hostname=settings.tls_server_name,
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


def _tls(settings: Configuration) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=settings.ssl_ca_cert)
    # Many clusters' own CAs lack the extensions that newer Pythons demand, and kubectl takes them.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not settings.verify_ssl:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if settings.cert_file:
        context.load_cert_chain(settings.cert_file, settings.key_file)
    return context
