"""A copy of one kind of object, kept current by a watch, so that no list is fetched to draw a page."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable
from typing import Generic, TypeVar

import msgspec
from pydantic import ValidationError

from boundedrun.api.fields import Json
from boundedrun.cli.client.cluster import Cluster, path
from boundedrun.cli.client.list_watch import BlockingListWatch
from boundedrun.cli.errors import Failure
from boundedrun.kube.errors import ApiError
from boundedrun.kube.informer import Informer, Key, key_of
from boundedrun.kube.resources import JSON, Resource

T = TypeVar("T")

_AFTER_FAILED_LOGIN_SECONDS = 5


class Mirror(BlockingListWatch, Generic[T]):
    """Holds what `read` makes of each object.

    With `fallback`, it watches every namespace if the user may, and that one if not.
    """

    def __init__(
        self,
        cluster: Cluster,
        resource: Resource,
        read: Callable[[Json], T],
        on_failure: Callable[[ApiError], None],
        *,
        namespace: str = "",
        fallback: str = "",
    ) -> None:
        super().__init__(cluster)
        self.namespace = namespace
        self.failure: ApiError | None = None
        """Why the copy is not current, while it is not."""
        self.failed_at = 0.0
        self.unreadable: set[Key] = set()
        self._resource, self._read, self._on_failure, self._fallback = resource, read, on_failure, fallback
        self._items: dict[Key, T] = {}
        self._listed = False
        threading.Thread(target=self._follow, daemon=True).start()

    @property
    def is_loading(self) -> bool:
        return not self._listed and self.failure is None

    @property
    def is_whole(self) -> bool:
        return self._listed

    def items(self) -> list[T]:
        return list(self._items.values())

    async def pages(
        self, resource: Resource, namespace: str | None, accept: str = JSON, **query: str
    ) -> AsyncIterator[Json]:
        """The first list comes from the API server's cache, which costs it a quarter of a read from etcd.

        The watch makes up for any lag. A later list must not take the copy back in time, so it is exact.
        """
        if self._listed:
            async for page in super().pages(resource, namespace, accept, **query):
                yield page
            return
        whole = self._cluster.transport.read(
            path(resource, namespace or ""), query | {"resourceVersion": "0"}
        )
        try:
            listed = msgspec.json.decode(whole, type=_List)
        except msgspec.DecodeError as error:
            raise ApiError(
                502, f"The cluster's list of {resource.plural} cannot be read: {error}."
            ) from error
        yield {"metadata": listed.metadata, "items": map(msgspec.json.decode, listed.items)}

    async def watch(self, resource: Resource, namespace: str | None, **query: str) -> AsyncIterator[Json]:
        if (
            self.failure
        ):  # A watch is silent while nothing changes, so it cannot show that the server is back.
            self._cluster.get(path(resource, namespace or ""), limit="1")
        self._listed, self.failure = True, None
        async for event in super().watch(resource, namespace, **query):
            yield event

    def _follow(self) -> None:
        informer = self._informer()
        while True:
            try:
                asyncio.run(informer.run())
            except _Narrowed:
                informer = self._informer()
            except Failure as error:  # as when a credential plugin fails
                self._see_failure(ApiError(401, error.message))
                time.sleep(_AFTER_FAILED_LOGIN_SECONDS)

    def _informer(self) -> Informer:
        return Informer(
            self,
            self._resource,
            self._see,
            namespace=self.namespace,
            slim=_identity,
            on_failure=self._see_failure,
        )

    def _see(self, raw: Json, gone: bool) -> None:
        key = key_of(raw)
        self.unreadable.discard(key)
        try:
            if gone:
                self._items.pop(key, None)
            else:
                self._items[key] = self._read(raw)
        except ValidationError:
            self._items.pop(key, None)
            self.unreadable.add(key)

    def _see_failure(self, error: ApiError) -> None:
        if error.status == 403 and self._fallback and not self.namespace:
            self.namespace, self._items = self._fallback, {}
            raise _Narrowed
        if error.version_unavailable:  # The informer lists again at once.
            return
        if self.failure is None:
            self.failed_at = time.time()
        self.failure = error
        self._on_failure(error)


class _List(msgspec.Struct):
    """The cache gives no pages, so its items are decoded one at a time, to save memory."""

    metadata: Json
    items: list[msgspec.Raw]


class _Narrowed(Exception):
    """Ends the informer of all namespaces."""


def _identity(raw: Json) -> Json:
    """All that the informer needs to notice a deletion."""
    return {"metadata": {field: raw["metadata"].get(field, "") for field in ("namespace", "name", "uid")}}
