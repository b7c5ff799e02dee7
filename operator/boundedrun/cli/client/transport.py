"""Blocking requests to the API server. Each failure becomes a line with its cause and the next step.

The services' client in `kube.client` is not used here, because loading aiohttp would slow every command.
"""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any
from urllib.parse import unquote, urlencode

import urllib3

from boundedrun.cli.client import kubeconfig
from boundedrun.cli.client.connection import ApiFailure, Connection
from boundedrun.cli.errors import Failure

Json = dict[str, Any]  # Importing it from `api` would make `list` load pydantic's models.

_CONNECT_SECONDS, _ANSWER_SECONDS = 10, 30
_TRIES_WHEN_THROTTLED = 10
_IDLE_CONNECTIONS = 16


class NotFound(ApiFailure):
    """The kind is served, and has no object of that name."""


class Transport:
    def __init__(self, file: str | None, context: str | None) -> None:
        self.connection, self.default_namespace, self.context = kubeconfig.load(file, context)
        self._pool = _pool(self.connection)
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)  # the kubeconfig asked for it

    def send(
        self, method: str, url: str, query: dict[str, str], headers: dict[str, str], body: Json | None = None
    ) -> Json:
        data = None if body is None else json.dumps(body).encode()
        with self._request(method, url, query, headers, data) as response:
            return _json(response, self.connection.host)

    def read(self, url: str, query: dict[str, str]) -> bytes:
        with self._request("GET", url, query, {}) as response:
            return response.data

    def lines(self, url: str, silence: float | None, **query: str) -> Iterator[bytes]:
        """Yields a long answer as it arrives, in pieces that each end at the end of a line."""
        with self._request("GET", url, query, {}, silence=silence) as response:
            unfinished = bytearray()
            while piece := response.read1(2**16):
                whole, newline, rest = piece.rpartition(b"\n")
                if newline:
                    yield bytes(unfinished + whole + newline)
                    unfinished.clear()
                unfinished += rest
            if unfinished:
                yield bytes(unfinished)

    @contextmanager
    def _request(
        self,
        method: str,
        url: str,
        query: dict[str, str],
        headers: dict[str, str],
        body: bytes | None = None,
        silence: float | None = _ANSWER_SECONDS,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        host = self.connection.host
        sent = urllib3.HTTPHeaderDict([*headers.items(), *self.connection.headers()])
        sent["User-Agent"] = "boundedrun-cli"
        try:
            for tries_left in reversed(range(_TRIES_WHEN_THROTTLED)):
                with self._pool.request(
                    method,
                    f"{host}{url}?{urlencode(query)}",
                    body=body,
                    headers=sent,
                    preload_content=False,
                    retries=False,
                    timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=silence),
                ) as response:
                    if response.status < 300:
                        yield response
                        return
                    refusal = _refusal(response, url, host)
                asked = response.headers.get("Retry-After", "")
                refusal.retry_after = int(asked) if asked.isdecimal() else 0
                # A request that got a 429 was not acted on, so even a write may be sent again.
                if not (refusal.status == 429 and refusal.retry_after and tries_left):
                    raise refusal
                time.sleep(refusal.retry_after)
        except urllib3.exceptions.HTTPError as error:
            unsent = isinstance(error, urllib3.exceptions.ConnectTimeoutError | urllib3.exceptions.SSLError)
            step = "Check it with `kubectl cluster-info`."
            if body and not unsent:
                step = "The change may have been made: look before you repeat it."
            raise ApiFailure(0, f"No answer from the cluster at {host}: {_cause(error)}. {step}") from error


def _pool(connection: Connection) -> urllib3.PoolManager:
    options: dict[str, Any] = {"ssl_context": connection.tls, "maxsize": _IDLE_CONNECTIONS}
    if connection.server_name:
        options["server_hostname"] = connection.server_name
    if not connection.proxy:
        return urllib3.PoolManager(**options)
    try:
        login = urllib3.util.parse_url(connection.proxy).auth
    except urllib3.exceptions.LocationParseError:  # Its message would quote the password.
        raise Failure("The proxy's URL cannot be read. Check proxy-url and HTTPS_PROXY.") from None
    if connection.proxy.startswith("socks"):
        if not find_spec("socks"):
            raise Failure("A SOCKS proxy needs the package PySocks. Install it beside boundedrun.")
        from urllib3.contrib.socks import SOCKSProxyManager

        return SOCKSProxyManager(connection.proxy, **options)
    headers = urllib3.make_headers(proxy_basic_auth=login and unquote(login))
    return urllib3.ProxyManager(
        connection.proxy, proxy_headers=headers, proxy_ssl_context=connection.tls, **options
    )


def _json(response: urllib3.BaseHTTPResponse, host: str) -> Json:
    try:
        answer: Json = json.loads(response.data)
    except ValueError as error:
        raise Failure(
            f"{host} does not answer as an API server. Check the kubeconfig and any proxy."
        ) from error
    return answer


def _cause(error: BaseException) -> str:
    cause = error.__cause__ or error
    return cause.strerror.lower() if isinstance(cause, OSError) and cause.strerror else str(cause)


def _refusal(response: urllib3.BaseHTTPResponse, url: str, host: str) -> ApiFailure:
    status = response.status
    answer = _json(response, host) if "json" in response.headers.get("Content-Type", "") else {}
    message, details = answer.get("message") or response.reason, answer.get("details") or {}
    if status == 404 and details.get("kind") == "namespaces":
        return ApiFailure(status, f"No namespace {details['name']!r}. See `kubectl get namespaces`.")
    if status == 404 and details.get("name"):
        return NotFound(status, f"{message}.")
    if status == 404 and "boundedrun.dev" in url:
        return ApiFailure(
            status, f"boundedrun is not installed in the cluster at {host}. Install its Helm chart."
        )
    if status == 401:
        return ApiFailure(status, f"The cluster at {host} refused your credentials. Log in again.")
    if status == 403 and " cannot " in str(message):
        reason = str(message).partition("forbidden: ")[2] or message
        return ApiFailure(status, f"No permission: {reason}. Ask the cluster's administrator for that right.")
    if status == 422 and (causes := details.get("causes")):
        reason = re.sub("^Invalid value: .* in body ", "", causes[0].get("message", ""))
        return ApiFailure(status, f"The API server refused it: {causes[0].get('field')}: {reason}.")
    return ApiFailure(status, f"The API server answered {status}: {message}")
