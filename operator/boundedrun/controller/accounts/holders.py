"""The runs and batches that the operator knows of, as holders of bookings and as accounts."""

import asyncio
import time
from typing import Any, NamedTuple

from cachetools import TTLCache

from boundedrun.api.batch import BoundedBatch
from boundedrun.api.run import BoundedRun
from boundedrun.core.accounts import owners
from boundedrun.core.accounts.owners import Owner
from boundedrun.core.budget import account as sums
from boundedrun.kube.client import Kube
from boundedrun.kube.documents import Document
from boundedrun.kube.errors import ApiError
from boundedrun.kube.resources import BATCHES, RUNS

KINDS: dict[str, Any] = {"BoundedRun": (RUNS, BoundedRun), "BoundedBatch": (BATCHES, BoundedBatch)}
_WATCH_LAG_SECONDS = 2


class Deleted(NamedTuple):
    last: Owner
    at: float


class Holders:
    def __init__(self, kube: Kube) -> None:
        self.documents: dict[str, Document[Any]] = {}
        """By UID. One that has finished may be left out."""
        self.deleted: TTLCache[str, Deleted] = TTLCache(maxsize=20_000, ttl=120)
        """From the last state of a deleted holder, its account learns what it spent."""
        self._kube = kube
        self._accounts: dict[str, Document[Any]] = {}

    def see(self, document: Document[Any]) -> bool:
        """Returns True the first time that it is seen to be an account."""
        uid = document.raw["metadata"]["uid"]
        self.documents[uid] = document
        if uid in self._accounts or owners.account_of(document.value) is None:
            return False
        self._accounts[uid] = document
        return True

    def drop(self, uid: str) -> None:
        self.documents.pop(uid, None)
        self._accounts.pop(uid, None)

    def note_deleted(self, last: Owner) -> None:
        self.deleted[last.metadata.uid] = Deleted(last, time.time())

    def accounts(self) -> list[Document[Any]]:
        return list(self._accounts.values())

    def spent_under(self, uid: str) -> int | None:
        """The money that a holder and its members are known to have spent."""
        if (document := self.documents.get(uid)) is None:
            return None
        account, spent = owners.account_of(document.value), owners.spent(document.value).pico
        for member, booking in account.bookings.items() if account else ():
            spent += max((self.spent_under(member) or 0) - sums.spent_before(booking).pico, 0)
        return spent

    async def fetch(self, kind: str, namespace: str, name: str, uid: str) -> Owner | None:
        resource, model = KINDS[kind]
        raw = await self._kube.get(resource, namespace, name)
        return model.model_validate(raw) if raw and raw["metadata"]["uid"] == uid else None

    async def find(self, kind: str, namespace: str, name: str, uid: str) -> Document[Any] | None:
        """None if it is gone or has finished. A watch may bring a member before its account."""
        if uid not in self.documents:
            found = None if uid in self.deleted else await self.fetch(kind, namespace, name, uid)
            if found is None or (isinstance(found, BoundedRun) and owners.has_finished(found)):
                return None
            give_up_at = time.monotonic() + _WATCH_LAG_SECONDS
            while uid not in self.documents:
                if time.monotonic() > give_up_at:
                    raise ApiError(0, f'the watch has yet to bring {kind} "{name}"')
                await asyncio.sleep(0.05)
        document = self.documents[uid]
        return document if document.value.metadata.namespace == namespace else None
