"""State that belongs to no one run, kept in the operator's namespace and out of tenants' reach."""

import hashlib
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from boundedrun.api.fields import GROUP, Json, Model
from boundedrun.api.run import BoundedRun
from boundedrun.core.routing.independence import Change, change_of
from boundedrun.kube.client import Kube
from boundedrun.kube.documents import Record, T, Unreadable, record_data
from boundedrun.kube.errors import ignoring
from boundedrun.kube.informer import Informer
from boundedrun.kube.resources import CONFIG_MAPS

_KIND = f"{GROUP}/record"
_SUBJECT = f"{GROUP}/subject"


class Records:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self.informer = Informer(kube, CONFIG_MAPS, self._on_change, namespace=namespace, selector=_KIND)
        self._kube, self._namespace = kube, namespace
        self._open: WeakValueDictionary[str, Record[Any]] = WeakValueDictionary()

    def open(self, model: type[T], subject: str) -> Record[T]:
        metadata = self._metadata(model, subject)
        name = metadata["name"]
        record = self._open.get(name)
        if record is None:
            record = self._open[name] = Record(self._kube, {"metadata": metadata}, model)
            if raw := self.informer.objects.get((self._namespace, name)):
                record.offer(raw)
        return record

    async def create(self, subject: str, value: Model) -> None:
        """Makes a record that never changes. If it exists already, it is left as it is."""
        with ignoring(409):
            body = {"metadata": self._metadata(type(value), subject), "data": record_data(value)}
            await self._kube.create(CONFIG_MAPS, body)

    async def delete(self, model: type[Model], subject: str) -> None:
        await self._kube.delete(CONFIG_MAPS, self._namespace, self._metadata(model, subject)["name"])

    def all(self, model: type[T]) -> list[Record[T]]:
        """The readable records. An unreadable one is reported by the code that needs it."""
        kind, readable = model.__name__.lower(), []
        for raw in self.informer.objects.values():
            if raw["metadata"]["labels"][_KIND] == kind:
                record = self.open(model, raw["metadata"].get("annotations", {}).get(_SUBJECT, ""))
                with suppress(Unreadable):
                    _ = record.value
                    readable.append(record)
        return readable

    def change_of(self, run: BoundedRun) -> Record[Change] | None:
        change = change_of(run)
        return self.open(Change, f"{run.metadata.namespace}/{change}") if change else None

    def _metadata(self, model: type[Model], subject: str) -> Json:
        kind = model.__name__.lower()
        return {
            "name": f"boundedrun-{kind}-{hashlib.sha256(subject.encode()).hexdigest()[:24]}",
            "namespace": self._namespace,
            "labels": {_KIND: kind},
            "annotations": {_SUBJECT: subject},
        }

    def _on_change(self, raw: Json, gone: bool) -> None:
        if record := self._open.get(raw["metadata"]["name"]):
            if gone:
                record.forget()
            else:
                record.offer(raw)
