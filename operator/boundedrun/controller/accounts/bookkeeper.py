"""Puts each run's and batch's request to its account, and stores the result."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from boundedrun.controller.accounts.books import Book, OwnerBook
from boundedrun.controller.accounts.holders import Holders
from boundedrun.controller.accounts.lines import Key, Lines
from boundedrun.controller.accounts.quotas import Quotas
from boundedrun.core.accounts import booking, owners
from boundedrun.core.accounts.booking import Booked, Decision, Holder, Request
from boundedrun.core.budget import account as sums
from boundedrun.core.budget.amount import NOTHING, Amount
from boundedrun.kube.client import Kube
from boundedrun.kube.documents import Document, Gone, Unreadable


class Bookkeeper:
    """`wake` queues a pass over the run or batch with a UID."""

    def __init__(self, kube: Kube, quotas: Quotas, wake: Callable[[str], None]) -> None:
        self.quotas, self.holders, self.lines = quotas, Holders(kube), Lines(kube, self._key_for)
        self.on_deleted: Callable[[], None] = lambda: None
        self.wake = wake
        self._last_offered: dict[Key, object] = {}
        quotas.on_new_quota = self._wake_those_under_way

    def see(self, document: Document[Any]) -> None:
        """Call this at each change to a run or a batch, with the document that writes its status."""
        meta = document.value.metadata
        if self.holders.see(document):  # Members whose passes came first could not close their bookings.
            self._wake_members(document)
        if meta.deletion_timestamp is not None:
            self.leave(meta.uid)
        self.offer(Key(meta.namespace, meta.uid))

    def forget(self, uid: str, *, is_deleted: bool = False) -> None:
        """For one that has finished or is gone. With `is_deleted`, its document holds its very last state."""
        self.leave(uid)
        if document := self.holders.documents.get(uid):
            self.holders.drop(uid)
            if is_deleted:
                self.holders.note_deleted(document.value)
                self._wake_members(document)
                self.offer(Key(document.value.metadata.namespace, uid))
                self.on_deleted()

    async def book(self, request: Request) -> Booked:
        """The holder may store the answer as its admitted budget. It is woken when its turn may have come."""
        holder = request.holder
        if parent := holder.parent:
            await self.holders.find(parent.kind, holder.namespace, parent.name, parent.uid)
        book = self._book_for(request)
        if isinstance(book, Booked):
            self.leave(holder.uid)
            return book
        async with book.turn:
            await self.lines.restore(holder.namespace)
            try:
                answer = await self._store(book, request)
            except Gone:
                answer = _orphaned(holder)
            if not answer.is_queued or self.lines.key_of(holder.uid) != self._key_for(holder):
                self.leave(holder.uid)
            if answer.is_queued:
                self.lines.join(holder, time.time())
        self.offer(self._key_for(holder))
        return answer

    def forecast(self, request: Request) -> Booked:
        """What `book` would answer now."""
        book = self._book_for(request)
        return book if isinstance(book, Booked) else self._decide(book, book.document.value, request).answer

    async def release(self, holder: Holder, spent: Amount) -> None:
        """Only for a holder whose stored status lets it spend no more."""
        self.leave(holder.uid)
        book = self._book_of(holder)

        def close(draft: Any) -> None:
            if book and booking.may_close(book.account(draft), holder):
                book.close(draft, holder.uid, spent, time.time())

        with suppress(Gone, Unreadable):  # A run that needs nothing from the record is not held up by it.
            if book and holder.uid in book.stored.bookings:
                await book.document.update(close)
                self.offer(self._key_for(holder))

    def leave(self, uid: str) -> None:
        if key := self.lines.leave(uid):
            self.offer(key)

    def offer(self, key: Key) -> None:
        """Wakes the first in a line, if it or its account has changed since it was last woken."""
        if (first := self.lines.first(key)) is None:
            self._last_offered.pop(key, None)
            return
        state: object = None
        with suppress(Unreadable):
            if book := self._book_of(first):
                terms = book.terms(book.document.value, time.time())
                state = terms, sums.booked(book.stored), sums.slots_taken(book.stored)
        if self._last_offered.get(key) != (first.uid, state):
            self._last_offered[key] = first.uid, state
            self.wake(first.uid)

    async def _store(self, book: Book, request: Request) -> Booked:
        uid = request.holder.uid

        def put(draft: Any) -> Booked:
            decision = self._decide(book, draft, request)
            if decision.booking:
                book.account(draft).bookings[uid] = decision.booking
                book.sign(draft)
            return decision.answer

        decision = self._decide(book, book.document.value, request)
        is_stored = decision.booking == book.stored.bookings.get(uid)
        return decision.answer if is_stored else await book.document.update(put)

    def _decide(self, book: Book, value: Any, request: Request) -> Decision:
        now = time.time()
        is_next = self.lines.is_next(request.holder, now)
        return booking.decide(book.account(value), book.terms(value, now), request, is_next=is_next)

    def _book_of(self, holder: Holder) -> Book | None:
        if holder.parent is None:
            return self.quotas.book(holder.namespace, [holder.ladder])
        document = self.holders.documents.get(holder.parent.uid)
        return (
            OwnerBook(document)
            if document and document.value.metadata.namespace == holder.namespace
            else None
        )

    def _book_for(self, request: Request) -> Book | Booked:
        """The account to ask, or the answer if there is none."""
        holder = request.holder
        if holder.parent is None:
            quota = self.quotas.book(holder.namespace, [holder.ladder])
            if quota.quotas or (quota.limits and request.budget.pico):
                return quota
            with suppress(Unreadable):  # A booking outlasts its quota, which may come back.
                if holder.uid in quota.stored.bookings:
                    return quota
            return Booked()
        if (book := self._book_of(holder)) is None:
            return _orphaned(holder)
        if objection := owners.objection(book.document.value, holder):
            return Booked(NOTHING, refusal=booking.refusal(objection), is_final=True)
        return book

    def _key_for(self, holder: Holder) -> Key:
        if holder.parent:
            return Key(holder.namespace, holder.parent.uid)
        return Key(holder.namespace, ladder="" if self.quotas.of(holder.namespace) else holder.ladder)

    def _wake_those_under_way(self, namespace: str | None) -> None:
        """They were admitted with no booking, and the new quota must count them."""
        for uid, document in self.holders.documents.items():
            if namespace in (None, document.value.metadata.namespace) and owners.is_open(document.value):
                self.wake(uid)

    def _wake_members(self, document: Document[Any]) -> None:
        account = owners.account_of(document.value)
        for uid in account.bookings if account else ():
            self.wake(uid)


def _orphaned(holder: Holder) -> Booked:
    assert holder.parent
    message = f'its budget came from {holder.parent.kind} "{holder.parent.name}", which has ended or is gone'
    return Booked(NOTHING, refusal=booking.refusal(message), is_final=True, is_orphan=True)
