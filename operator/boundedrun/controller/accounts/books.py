"""Where each kind of account is stored. All else about them is the same."""

import asyncio
from abc import ABC, abstractmethod
from typing import Any
from weakref import WeakKeyDictionary

from boundedrun.api.account import Account, SubAccount
from boundedrun.api.quota import BudgetQuota
from boundedrun.core.accounts import owners, quota
from boundedrun.core.accounts.booking import Terms
from boundedrun.core.accounts.owners import Owner
from boundedrun.core.accounts.quota import Allowance, Quota
from boundedrun.core.budget import account as sums
from boundedrun.core.budget.amount import Amount
from boundedrun.kube.documents import Document

_LOCKS: WeakKeyDictionary[Document[Any], asyncio.Lock] = WeakKeyDictionary()


class Book(ABC):
    """The methods take the document's value, or a draft of it."""

    def __init__(self, document: Document[Any], namespace: str) -> None:
        self.document, self.namespace = document, namespace

    @property
    def turn(self) -> asyncio.Lock:
        """Holders ask one at a time, so that one who is refused is in the line before the next asks."""
        return _LOCKS.setdefault(self.document, asyncio.Lock())

    @property
    def stored(self) -> Account:
        return self.account(self.document.value)

    @abstractmethod
    def account(self, value: Any) -> Account: ...

    @abstractmethod
    def terms(self, value: Any, now: float) -> Terms: ...

    def close(self, draft: Any, uid: str, spent: Amount | None, now: float) -> None:
        sums.close(self.account(draft), uid, spent)

    def sign(self, draft: Any) -> None:
        """Marks a draft that has been given a booking."""
        return


class OwnerBook(Book):
    """In the status of a batch or a parent run, so that one write covers its own spend and its members'."""

    def __init__(self, document: Document[Any]) -> None:
        super().__init__(document, document.raw["metadata"]["namespace"])

    def account(self, value: Owner) -> SubAccount:
        return owners.account_of(value) or SubAccount()

    def terms(self, value: Owner, now: float) -> Terms:
        return owners.terms(value, self.account(value))


class QuotaBook(Book):
    """In a record in the operator's namespace, so that neither a tenant nor a new BudgetQuota resets it."""

    def __init__(
        self, record: Document[Quota], namespace: str, quotas: list[BudgetQuota], limits: list[Allowance]
    ) -> None:
        super().__init__(record, namespace)
        self.quotas, self.limits = quotas, limits

    def account(self, value: Quota) -> Account:
        return value

    def terms(self, value: Quota, now: float) -> Terms:
        return quota.terms(value, self.quotas, self.limits, now)

    def close(self, draft: Quota, uid: str, spent: Amount | None, now: float) -> None:
        quota.close(draft, uid, spent, now)

    def sign(self, draft: Quota) -> None:
        draft.namespace = self.namespace
