"""The BudgetQuotas of each namespace, and the record that they and the ladders' quotas are held against."""

import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import stamina
from pydantic import ValidationError

from boundedrun.api.fields import Json
from boundedrun.api.quota import BudgetQuota
from boundedrun.controller.accounts.books import QuotaBook
from boundedrun.core.accounts import quota
from boundedrun.core.accounts.quota import Quota
from boundedrun.fleet.live_ladders import Fleet
from boundedrun.kube.client import Kube
from boundedrun.kube.documents import Record, Unreadable
from boundedrun.kube.errors import ApiError
from boundedrun.kube.informer import Informer, key_of
from boundedrun.kube.records import Records
from boundedrun.kube.resources import QUOTAS

log = logging.getLogger(__name__)


class Quotas:
    def __init__(self, kube: Kube, fleet: Fleet, records: Records) -> None:
        self.informer = Informer(kube, QUOTAS, self._see)
        self.listeners: list[Callable[[Json, bool], None]] = []
        self.on_new_quota: Callable[[str | None], None] = lambda _: None
        """Called with the namespace that has got its first BudgetQuota, or with None for a ladder's quota."""
        self._fleet, self._records = fleet, records
        self._ladders_with_quotas: set[str] = set()
        fleet.listeners.append(self._see_ladders)
        self._by_namespace: dict[str, dict[str, BudgetQuota]] = {}
        self._in_use: list[Record[Quota]] = []
        """A record that nobody refers to would be parsed again at each use."""

    def of(self, namespace: str) -> list[BudgetQuota]:
        return list(self._by_namespace.get(namespace, {}).values())

    def book(self, namespace: str, ladders: Iterable[str]) -> QuotaBook:
        """The namespace's account, under the limits that bind runs on these ladders."""
        known = (self._fleet.ladders.get(name) for name in ladders)
        defaults = {ladder.name: ladder.spec.quota for ladder in known if ladder and ladder.spec.quota}
        quotas, record = self.of(namespace), self._records.open(Quota, namespace)
        return QuotaBook(record, namespace, quotas, quota.allowances(quotas, defaults))

    def namespaces(self) -> set[str]:
        """Those that have a BudgetQuota or a record."""
        self._in_use = self._records.all(Quota)
        return {*self._by_namespace, *(record.value.namespace for record in self._in_use)} - {""}

    @stamina.retry(on=ApiError, attempts=None, timeout=None)
    async def load(self) -> None:
        """No run may be judged before what was spent under an earlier version counts."""
        await self.absorb_old_records()

    async def absorb_old_records(self) -> None:
        """Version 0.1.0 kept a record for each ladder and namespace."""
        for old in self._records.all(Quota):
            if (value := old.value).ladder:
                record = self._records.open(Quota, value.namespace)
                with suppress(Unreadable):  # The runs that need that record report it.
                    await record.update(partial(quota.absorb, old=value, now=time.time()))
                    await self._records.delete(Quota, f"{value.ladder}/{value.namespace}")

    def _see_ladders(self) -> None:
        before = self._ladders_with_quotas
        self._ladders_with_quotas = {
            name for name, ladder in self._fleet.ladders.items() if ladder.spec.quota
        }
        if self._ladders_with_quotas - before:
            self.on_new_quota(None)

    def _see(self, raw: Json, gone: bool) -> None:
        namespace, name = key_of(raw)
        is_first = namespace not in self._by_namespace
        quotas = self._by_namespace.setdefault(namespace, {})
        try:
            if gone:
                quotas.pop(name, None)
            else:
                quotas[name] = BudgetQuota.model_validate({key: raw[key] for key in ("metadata", "spec")})
        except ValidationError:
            log.exception("BudgetQuota %s/%s cannot be read, and its last limits stay", namespace, name)
        if not quotas:
            del self._by_namespace[namespace]
        elif is_first:
            self.on_new_quota(namespace)
        for listener in self.listeners:
            listener(raw, gone)
