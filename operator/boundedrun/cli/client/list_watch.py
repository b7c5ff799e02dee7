"""Lets an informer list and watch through the command line's blocking client."""

import json
from collections.abc import AsyncIterator

from boundedrun.api.fields import Json
from boundedrun.cli.client.cluster import Cluster, path
from boundedrun.kube.informer import WATCH_SILENCE_SECONDS
from boundedrun.kube.resources import JSON, Resource


class BlockingListWatch:
    """Its requests block the event loop, so each informer needs a thread of its own."""

    def __init__(self, cluster: Cluster, **only: str) -> None:
        self._cluster, self._only = cluster, only

    async def pages(
        self, resource: Resource, namespace: str | None, accept: str = JSON, **query: str
    ) -> AsyncIterator[Json]:
        for page in self._cluster.pages(path(resource, namespace or ""), accept, **query | self._only):
            yield page

    async def watch(self, resource: Resource, namespace: str | None, **query: str) -> AsyncIterator[Json]:
        url = path(resource, namespace or "")
        for piece in self._cluster.transport.lines(url, WATCH_SILENCE_SECONDS, **query | self._only):
            for line in piece.splitlines():
                yield json.loads(line)
