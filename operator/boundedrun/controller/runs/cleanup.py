"""Frees what dead gateway replicas still hold: grants and rate shares."""

import asyncio
import logging
import time
from functools import partial

from boundedrun.controller.runs.gateways import Gateways
from boundedrun.controller.runs.index import RunIndex
from boundedrun.core.liveness import DEAD_AFTER_SECONDS, RENEW_SECONDS, Silence
from boundedrun.core.ratelimit import shares
from boundedrun.core.ratelimit.shares import Shares
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ApiError
from boundedrun.kube.records import Records
from boundedrun.kube.resources import LEASES
from boundedrun.runtime.heartbeat import GATEWAY_LABEL

log = logging.getLogger(__name__)


class Cleanup:
    def __init__(
        self, kube: Kube, namespace: str, records: Records, runs: RunIndex, gateways: Gateways
    ) -> None:
        self._kube, self._namespace, self._records = kube, namespace, records
        self._runs, self._gateways = runs, gateways
        self._silence = Silence()

    async def run(self) -> None:
        while True:
            try:
                await self._after_dead_replicas()
            except ApiError as error:
                self._gateways.see_dead(set(), {})
                log.warning("could not clear up after dead replicas: %s", error)
            await asyncio.sleep(RENEW_SECONDS)

    async def _after_dead_replicas(self) -> None:
        records = self._records.all(Shares)
        holders = set(self._runs.grants.replicas)
        holders.update(name for record in records for name in record.value.replicas)
        found = await self._kube.list(LEASES, self._namespace, labelSelector=GATEWAY_LABEL)
        leases = {lease["metadata"]["name"]: lease["metadata"]["resourceVersion"] for lease in found}
        silences = self._silence.observe(dict.fromkeys(holders) | leases, time.monotonic())

        dead = {name for name, seconds in silences.items() if seconds >= DEAD_AFTER_SECONDS}
        self._gateways.see_dead(dead, self._runs.grants.held_by(dead))
        if not dead:
            return
        for record in records:
            await record.update(partial(shares.retire, silences=silences))
        for name in dead.intersection(leases) - holders:
            await self._kube.delete(LEASES, self._namespace, name)
