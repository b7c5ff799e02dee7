"""The one compare-and-swap writer. Every status write and every shared record goes through it."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

import orjson
import stamina
from pydantic import ValidationError

from boundedrun.api.batch import BoundedBatch
from boundedrun.api.fields import Json, Model
from boundedrun.api.ladder import FleetLadder
from boundedrun.api.quota import BudgetQuota
from boundedrun.api.run import BoundedRun
from boundedrun.core.budget import spend
from boundedrun.core.routing import ladder_summary
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ApiError
from boundedrun.kube.informer import is_newer, key_of
from boundedrun.kube.resources import CONFIG_MAPS, LADDERS, RUNS, Resource

T = TypeVar("T", bound=Model)
R = TypeVar("R")
WithStatus = TypeVar("WithStatus", BoundedRun, BoundedBatch, BudgetQuota, FleetLadder)


class Gone(Exception):
    """The object was deleted. One made again under its name is another object."""


class Unreadable(ApiError):
    """A record was edited by hand into something that it cannot be."""


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, ApiError) and (error.transient or error.status in (404, 409))


class Document(ABC, Generic[T]):
    """The newest known copy of one object."""

    def __init__(self, kube: Kube, resource: Resource, raw: Json, model: type[T]) -> None:
        self.raw = raw
        self.is_gone = False
        """Set by whoever follows the object, once it is deleted or can no longer be read."""
        self.on_change: Callable[[], None] = lambda: None
        self._kube, self._resource, self._model = kube, resource, model
        self._value: T | None = None
        self._lock = asyncio.Lock()
        self._in_doubt = False

    @property
    def value(self) -> T:
        """Do not change it: use `update`."""
        if self._value is None:
            self._value = self._parse()
        return self._value

    def offer(self, raw: Json) -> None:
        if "resourceVersion" not in self.raw["metadata"] or is_newer(raw, self.raw):
            raw["metadata"].pop("managedFields", None)
            self._adopt(raw)

    async def update(self, change: Callable[[T], R], *, fresh: bool = False) -> R:
        """Lets `change` edit a draft, and stores it if the object is still as the draft began.

        Each retry decides again from the fresh object, and the write before it may have landed, so `change`
        must be safe to repeat. A draft left unchanged is not written; with `fresh`, that finding too is
        checked against the API server.
        """
        async with self._lock:
            return await self._write(change, fresh)

    @stamina.retry(on=_may_pass, attempts=20, timeout=8, wait_initial=0.002, wait_max=1, wait_jitter=0.02)
    async def _write(self, change: Callable[[T], R], fresh: bool) -> R:
        if self._in_doubt or fresh:
            await self._read()
        draft = self._parse()
        result = change(draft)
        if body := self._render(draft):
            self._in_doubt = True
            self.offer(await self._store(body))
        self._in_doubt = False
        return result

    def _adopt(self, raw: Json) -> None:
        self.raw, self._value = raw, None
        self.on_change()

    @abstractmethod
    def _parse(self) -> T: ...

    @abstractmethod
    def _render(self, draft: T) -> Json | None: ...

    @abstractmethod
    async def _read(self) -> None: ...

    @abstractmethod
    async def _store(self, body: Json) -> Json: ...


class Status(Document[WithStatus]):
    """A resource's status. The parts that people read are derived at each write, whoever makes it."""

    def _parse(self) -> WithStatus:
        return self._model.model_validate(self.raw)

    def _render(self, draft: WithStatus) -> Json | None:
        if draft.status.to_json() == self.raw.get("status"):
            return None
        if isinstance(draft, BoundedRun):
            spend.restate(draft, time.time())
        elif isinstance(draft, FleetLadder):
            ladder_summary.restate(draft, time.time())
        return self.raw | {"status": draft.status.to_json()}

    async def _read(self) -> None:
        raw = await self._kube.get(self._resource, *key_of(self.raw))
        if raw is None or raw["metadata"]["uid"] != self.raw["metadata"]["uid"]:
            raise Gone
        self.offer(raw)

    async def _store(self, body: Json) -> Json:
        return await self._kube.replace(self._resource, body, "/status")


def run_status(kube: Kube, raw: Json) -> Status[BoundedRun]:
    return Status(kube, RUNS, raw, BoundedRun)


def ladder_status(kube: Kube, raw: Json) -> Status[FleetLadder]:
    return Status(kube, LADDERS, raw, FleetLadder)


def record_data(value: Model) -> Json:
    return {"record": orjson.dumps(value.to_json()).decode()}


class Record(Document[T]):
    """State that belongs to no one run, kept in a ConfigMap that is made at the first write."""

    def __init__(self, kube: Kube, blank: Json, model: type[T]) -> None:
        super().__init__(kube, CONFIG_MAPS, blank, model)
        self._blank = blank

    def forget(self) -> None:
        self._adopt(self._blank)

    def _parse(self) -> T:
        try:
            return self._model.model_validate_json(self.raw.get("data", {}).get("record", "{}"))
        except ValidationError as error:
            cause = error.errors()[0]
            name, where = "/".join(key_of(self.raw)), ".".join(map(str, cause["loc"])) or "record"
            raise Unreadable(422, f"ConfigMap {name}: {where}: {cause['msg']}") from None

    def _render(self, draft: T) -> Json | None:
        if draft == self.value:
            return None
        return self.raw | {"data": record_data(draft)}

    async def _read(self) -> None:
        if raw := await self._kube.get(CONFIG_MAPS, *key_of(self.raw)):
            self.offer(raw)
        else:
            self.forget()

    async def _store(self, body: Json) -> Json:
        write = self._kube.replace if "resourceVersion" in body["metadata"] else self._kube.create
        return await write(CONFIG_MAPS, body)
