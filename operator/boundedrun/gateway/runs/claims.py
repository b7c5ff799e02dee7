"""Writes down which role uses which model before the call, so that independence holds across replicas."""

import asyncio
import logging
import secrets
from collections import Counter
from collections.abc import Callable

from boundedrun.api.ladder import LadderSpec
from boundedrun.api.ledger import ModelClaim
from boundedrun.api.run import BoundedRun
from boundedrun.core.routing import independence
from boundedrun.core.routing.independence import Change, Identity
from boundedrun.kube.documents import Document, Gone
from boundedrun.kube.errors import ApiError

log = logging.getLogger(__name__)


class Claims:
    def __init__(self, run: Document[BoundedRun], change: Document[Change] | None, replica: str) -> None:
        self._run, self._change = run, change
        self._prefix = f"{replica}/{secrets.token_hex(4)}"
        self._in_flight: Counter[tuple[str, Identity]] = Counter()
        self._withdrawals: Counter[tuple[str, Identity]] = Counter()
        self._worked: set[tuple[str, Identity]] = set()
        self._lock = asyncio.Lock()

    @property
    def own(self) -> list[ModelClaim]:
        return self._run.value.status.provenance.claims

    @property
    def shared(self) -> list[ModelClaim]:
        return self._change.value.claims if self._change else []

    def is_settled(self, role: str, who: Identity) -> bool:
        return independence.has_worked(self.own, role, who)

    async def stake(self, ladder: LadderSpec, role: str, who: Identity) -> bool:
        """Must be followed by `conclude`, whatever it answers or raises."""
        self._in_flight[role, who] += 1
        async with self._lock:
            holder = self._holder(role, who)
            return await self._edit(lambda claims: independence.stake(claims, ladder, role, who, holder))

    async def conclude(self, role: str, who: Identity, *, worked: bool) -> None:
        self._in_flight[role, who] -= 1
        if worked:
            self._worked.add((role, who))
        async with self._lock:
            worked, holder = (role, who) in self._worked, self._holder(role, who)
            if not worked and self._in_flight[role, who]:
                return
            self._withdrawals[role, who] += not worked

            def finish(claims: list[ModelClaim]) -> bool:
                independence.conclude(claims, role, who, holder, worked=worked)
                return True

            try:
                await self._edit(finish)
            except (ApiError, Gone) as error:  # a pending claim still keeps rivals off the model
                log.warning("a claim was left pending: %r", error)

    def _holder(self, role: str, who: Identity) -> str:
        """The name changes after each withdrawal, so that one which lands late cannot undo a new claim."""
        return f"{self._prefix}/{self._withdrawals[role, who]}"

    async def _edit(self, edit: Callable[[list[ModelClaim]], bool]) -> bool:
        if self._change and not await self._change.update(lambda change: edit(change.claims)):
            return False
        return await self._run.update(lambda run: edit(run.status.provenance.claims))
