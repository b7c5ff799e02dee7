"""A small asynchronous client for the API server.

The official client's generated models cost seconds to load and more memory than a whole gateway.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Self

import aiohttp
import orjson

from boundedrun.api.fields import Json
from boundedrun.kube import credentials
from boundedrun.kube.errors import ApiError, error_of, ignoring
from boundedrun.kube.informer import WATCH_SILENCE_SECONDS
from boundedrun.kube.resources import APPLY, JSON, MERGE, Resource

_REQUEST_SECONDS = 10
_REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=_REQUEST_SECONDS)
_STREAM_TIMEOUT = aiohttp.ClientTimeout(total=600, sock_connect=10)
_LOGIN_SECONDS = 60
_PAGE = 500
MOST_AT_ONCE = 32


async def _refusal(response: aiohttp.ClientResponse) -> ApiError:
    status: Json = {"message": response.reason}
    with suppress(ValueError, TypeError):  # a proxy, or the server's own overload filter, may answer in text
        status |= orjson.loads(await response.read())
    return error_of(status | {"code": response.status}, response.headers.get("Retry-After", ""))


def _drop_managed_fields(raw: Json) -> None:
    """They are a large part of each object, and nothing here reads them."""
    raw.get("metadata", {}).pop("managedFields", None)


class Kube:
    def __init__(self, session: aiohttp.ClientSession, read_headers: Callable[[], dict[str, str]]) -> None:
        self._session = session
        self._read_headers = read_headers
        self._headers: dict[str, str] = {}
        self._logged_in_at = self._answered_at = -float("inf")
        self._turns = defaultdict[tuple[str, ...], asyncio.Semaphore](lambda: asyncio.Semaphore(MOST_AT_ONCE))

    @classmethod
    @asynccontextmanager
    async def connect(cls, kubeconfig: Path | None = None) -> AsyncIterator[Self]:
        server, tls, read_headers = credentials.load(kubeconfig)
        async with aiohttp.ClientSession(server, connector=aiohttp.TCPConnector(ssl=tls, limit=0)) as session:
            yield cls(session, read_headers)

    async def get(self, resource: Resource, namespace: str | None, name: str) -> Json | None:
        with ignoring(404):
            return await self._json("GET", resource.path(namespace, name))
        return None

    async def pages(
        self, resource: Resource, namespace: str | None, accept: str = JSON, **query: str
    ) -> AsyncIterator[Json]:
        query["limit"] = str(_PAGE)
        while True:
            page = await self._json("GET", resource.path(namespace), query=query, accept=accept)
            for item in page["items"] or []:
                _drop_managed_fields(item)
            yield page
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    async def uids(self, resource: Resource) -> set[str]:
        pages = self.pages(resource, None, f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
        return {item["metadata"]["uid"] async for page in pages for item in page["items"] or []}

    async def list(self, resource: Resource, namespace: str | None = None, **query: str) -> list[Json]:
        return [item async for page in self.pages(resource, namespace, **query) for item in page["items"]]

    async def create(self, resource: Resource, body: Json) -> Json:
        return await self._json("POST", resource.path(body["metadata"].get("namespace")), body)

    async def replace(self, resource: Resource, body: Json, subresource: str = "") -> Json:
        meta = body["metadata"]
        return await self._json("PUT", resource.path(meta.get("namespace"), meta["name"]) + subresource, body)

    async def patch(
        self, resource: Resource, namespace: str | None, name: str, body: Json, kind: str = MERGE
    ) -> Json:
        query = {"fieldManager": "boundedrun", "force": "true"} if kind == APPLY else None
        return await self._json("PATCH", resource.path(namespace, name), body, query, kind)

    async def delete(self, resource: Resource, namespace: str | None, name: str, **options: Any) -> None:
        """Deletes the object and what it owns. One that is already gone is no error."""
        options = {"propagationPolicy": "Background"} | options
        with ignoring(404):
            await self.send("DELETE", resource.path(namespace, name), options)

    async def watch(self, resource: Resource, namespace: str | None, **query: str) -> AsyncIterator[Json]:
        timeout = aiohttp.ClientTimeout(sock_connect=10, sock_read=WATCH_SILENCE_SECONDS)
        path = resource.path(namespace)
        async with self._request("GET", path, {}, params=query, timeout=timeout) as response:
            while line := await response.content.readline(max_line_length=2**24):
                event = orjson.loads(line)
                _drop_managed_fields(event["object"])
                yield event

    async def stream(self, path: str, **query: str) -> AsyncIterator[bytes]:
        """A long answer, such as a log, in pieces as they arrive."""
        async with self._request("GET", path, {}, params=query, timeout=_STREAM_TIMEOUT) as response:
            async for piece in response.content.iter_any():
                yield piece

    async def send(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        query: dict[str, str] | None = None,
        content_type: str = JSON,
        accept: str = "*/*",
    ) -> bytes:
        """Sends the request again when an answer has a Retry-After, until its time is up."""
        data = None if body is None else orjson.dumps(body)
        headers = {"Content-Type": content_type, "Accept": accept}
        give_up_at = time.monotonic() + _REQUEST_SECONDS
        while True:
            try:
                async with (
                    self._turn(method, path),
                    self._request(
                        method, path, headers, data=data, params=query, timeout=_REQUEST_TIMEOUT
                    ) as response,
                ):
                    return await response.read()
            except ApiError as error:
                if not error.retry_after:
                    raise
                # The wait also comes before giving up, so that a caller's own retry cannot be early.
                await asyncio.sleep(error.retry_after)
                if time.monotonic() >= give_up_at:
                    raise

    async def _json(self, method: str, path: str, *args: Any, **kwargs: Any) -> Json:
        answer: Json = orjson.loads(await self.send(method, path, *args, **kwargs))
        return answer

    @asynccontextmanager
    async def _turn(self, method: str, path: str) -> AsyncIterator[None]:
        """Thousands of requests sent together would all time out, and be sent again. So they wait here.

        Each verb and API group has its own line, so that no read or Lease waits behind a fleet's writes.
        """
        asked_at = time.monotonic()
        async with self._turns[method, *path.split("/")[:3]]:
            if time.monotonic() - max(asked_at, self._answered_at) > _REQUEST_SECONDS:
                raise ApiError(0, "the API server did not answer: timed out")
            yield

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, headers: dict[str, str], **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        if time.monotonic() - self._logged_in_at > _LOGIN_SECONDS:  # service account tokens rotate
            self._headers, self._logged_in_at = self._read_headers(), time.monotonic()
        headers = headers | self._headers | {"User-Agent": "boundedrun"}
        try:
            async with self._session.request(method, path, headers=headers, **options) as response:
                self._answered_at = time.monotonic()
                if response.status == 401:  # the token may have been replaced since it was read
                    self._logged_in_at = -float("inf")
                if not response.ok:
                    raise await _refusal(response)
                yield response
        except (aiohttp.ClientError, TimeoutError, orjson.JSONDecodeError) as error:
            raise ApiError(0, f"the API server did not answer: {str(error) or 'timed out'}") from error
