"""Does what no pass over a run will: it closes deleted holders' bookings, and notices a new day or limit."""

import asyncio
import logging
import time
from collections.abc import Awaitable

from pydantic import ValidationError

from boundedrun.api.account import Booking
from boundedrun.controller.accounts.bookkeeper import Bookkeeper
from boundedrun.controller.accounts.books import Book, OwnerBook
from boundedrun.controller.accounts.lines import Key
from boundedrun.core.accounts import owners
from boundedrun.core.accounts.booking import Holder
from boundedrun.core.budget import account as sums
from boundedrun.core.budget.amount import Amount
from boundedrun.kube.documents import Gone
from boundedrun.kube.errors import ApiError
from boundedrun.runtime.tasks import nap

log = logging.getLogger(__name__)

_EVERY_SECONDS = 2
_BETWEEN_SWEEPS_SECONDS = 0.1
_MEMBERS_GO_SECONDS = 60
"""How long a deleted account's booking waits for its members to go too, and so show what they spent."""


async def _tried(step: Awaitable[None]) -> None:
    """One account's trouble must not hold up the others."""
    try:
        await step
    except (ApiError, ValidationError) as error:
        log.warning("could not clear up after deleted runs: %s", error)
    except Gone:
        pass


class Sweeper:
    def __init__(self, books: Bookkeeper) -> None:
        self._books, self._holders, self._due = books, books.holders, asyncio.Event()
        books.on_deleted = self._due.set
        books.quotas.listeners.append(lambda *_: self._due.set())

    async def run(self) -> None:
        while True:
            await nap(self._due, _EVERY_SECONDS)
            await self.sweep()
            await asyncio.sleep(_BETWEEN_SWEEPS_SECONDS)

    async def sweep(self) -> None:
        quotas = self._books.quotas
        await _tried(quotas.absorb_old_records())
        books: list[Book] = [quotas.book(namespace, []) for namespace in sorted(quotas.namespaces())]
        for book in [*books, *map(OwnerBook, self._holders.accounts())]:
            await _tried(self._sweep(book))
        for key in self._books.lines.occupied():
            await _tried(self._move_line(key))

    async def _sweep(self, book: Book) -> None:
        for uid, booking in book.stored.bookings.items():
            if (document := self._holders.documents.get(uid)) is None:
                await _tried(self._close_if_over(book, uid, booking))
            elif owners.is_at_rest(document.value):
                # A write that timed out can still land, after its holder has stopped wanting it.
                self._books.wake(uid)

    async def _close_if_over(self, book: Book, uid: str, booking: Booking) -> None:
        if deleted := self._holders.deleted.get(uid):
            if self._has_members(uid) and time.time() < deleted.at + _MEMBERS_GO_SECONDS:
                return
            spent = self._spent_by_deleted(uid)
        elif found := await self._holders.fetch(booking.kind, book.namespace, booking.name, uid):
            if not owners.has_finished(found) or uid in self._holders.documents:
                return
            spent = owners.committed(found)
        else:  # If it was deleted while we were away, it may have spent its whole budget.
            spent = self._spent_by_deleted(uid)
        await book.document.update(lambda draft: book.close(draft, uid, spent, time.time()))

    def _has_members(self, uid: str) -> bool:
        deleted = self._holders.deleted.get(uid)
        account = owners.account_of(deleted.last) if deleted else None
        members = account.bookings if account else {}
        return any(member in self._holders.documents or self._has_members(member) for member in members)

    def _spent_by_deleted(self, uid: str) -> Amount | None:
        if (deleted := self._holders.deleted.get(uid)) is None:
            return None
        last = deleted.last.model_copy(deep=True)
        if account := owners.account_of(last):
            for member in list(account.bookings):
                sums.close(account, member, self._spent_by_deleted(member))
        return owners.committed(last)

    async def _move_line(self, key: Key) -> None:
        if (first := self._books.lines.first(key)) and not await self._will_ask(first):
            self._books.leave(first.uid)
        self._books.offer(key)

    async def _will_ask(self, holder: Holder) -> bool:
        """One that gets no more passes would hold up its line for ever."""
        document = self._holders.documents.get(holder.uid)
        names = holder.kind, holder.namespace, holder.name, holder.uid
        try:
            found = document.value if document else await self._holders.fetch(*names)
        except ValidationError:
            return False
        if found is None or found.metadata.deletion_timestamp is not None:
            return False
        return document is not None or not owners.has_finished(found)
