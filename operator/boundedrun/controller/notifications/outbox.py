"""Keeps each notification in a record of its own until it is sent, so that a restart loses none."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable
from typing import Any

import prometheus_client

from boundedrun.api.fields import Model
from boundedrun.api.ladder import Recipient
from boundedrun.core.notifications.news import News
from boundedrun.fleet.live_ladders import Fleet
from boundedrun.kube.documents import Status
from boundedrun.kube.records import Records

log = logging.getLogger(__name__)

MAX_WAITING = 500
"""For each namespace and recipient, so that no tenant, and no dead recipient, pushes out another's news."""

_MARKS_KEPT = 4


class Notification(Model):
    ladder: str
    address: str
    """Which of the ladder's recipients it is for."""
    news: News

    @property
    def id(self) -> str:
        identity = f"{self.news.uid}/{self.news.mark}/{self.address}"
        return "msg_" + hashlib.sha256(identity.encode()).hexdigest()[:32]

    @property
    def share(self) -> tuple[str, str, str]:
        """The messages that it counts among, against `MAX_WAITING`."""
        return self.news.namespace, self.ladder, self.address

    def __str__(self) -> str:
        return f"{self.news.event} of {self.news.namespace}/{self.news.name}, for {self.address}"


def address_of(recipient: Recipient) -> str:
    return f"{recipient.type} {recipient.url_secret_ref.name}/{recipient.url_secret_ref.key}"


class Outbox:
    def __init__(self, fleet: Fleet, records: Records, registry: prometheus_client.CollectorRegistry) -> None:
        self.on_queued: Callable[[Notification], None] = lambda _: None
        self.outcomes = prometheus_client.Counter(
            "boundedrun_notifications",
            "Notifications that were sent or dropped, and tries that failed.",
            ["ladder", "outcome"],
            registry=registry,
        )
        self._fleet, self._records = fleet, records
        self._waiting: set[str] = set()
        self._by_share: Counter[tuple[str, str, str]] = Counter()

    def load(self) -> None:
        """Takes over what an earlier operator left unsent."""
        for notification in sorted(
            (r.value for r in self._records.all(Notification)), key=lambda n: n.news.at
        ):
            self._keep(notification)

    async def announce(self, document: Status[Any], ladder_name: str, news: News | None) -> None:
        """Queues the news and then marks it in status. A crash between the two only repeats a message."""
        if news is None or news.mark in (document.value.status.notified or ()):
            return
        notifications = self._notifications(ladder_name, news)
        for notification in notifications:
            await self._store(notification)

        def mark(draft: Any) -> None:
            draft.status.notified = list(dict.fromkeys([*(draft.status.notified or ()), news.mark]))[
                -_MARKS_KEPT:
            ]

        if notifications:
            await document.update(mark)

    async def remove(self, notification: Notification) -> None:
        await self._records.delete(Notification, notification.id)
        self._waiting.remove(notification.id)
        self._by_share -= Counter([notification.share])

    def report_dropped(self, notification: Notification, why: str) -> None:
        self.outcomes.labels(notification.ladder, "dropped").inc()
        log.error("dropped the notification %s: %s", notification, why)

    def _notifications(self, ladder_name: str, news: News) -> list[Notification]:
        ladder = self._fleet.ladders.get(ladder_name)
        if ladder is None or ladder.status.notifying_since is None or news.at < ladder.status.notifying_since:
            return []
        if not self._fleet.selects(ladder.spec.namespace_selector, news.namespace):
            return []
        bare = news.model_copy(update={"details": None})
        return [
            Notification(
                ladder=ladder_name, address=address_of(to), news=news if to.namespace_selector else bare
            )
            for to in ladder.spec.notify or ()
            if news.event in to.events and self._fleet.selects(to.namespace_selector, news.namespace)
        ]

    async def _store(self, notification: Notification) -> None:
        if notification.id in self._waiting:
            return
        if self._by_share[notification.share] >= MAX_WAITING:
            self.report_dropped(
                notification, f"{MAX_WAITING} others of its namespace wait for this recipient"
            )
            return
        await self._records.create(notification.id, notification)
        self._keep(notification)

    def _keep(self, notification: Notification) -> None:
        self._waiting.add(notification.id)
        self._by_share[notification.share] += 1
        self.on_queued(notification)
