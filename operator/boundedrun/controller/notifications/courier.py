"""Sends the outbox's notifications: to each recipient in order, one at a time, until each is taken."""

import asyncio
import binascii
import logging
import random
import time
from collections import deque
from typing import NamedTuple

import httpx
import stamina

from boundedrun.api.ladder import Recipient
from boundedrun.controller.events import EventRecorder
from boundedrun.controller.notifications.outbox import Notification, Outbox, address_of
from boundedrun.core.backoff import Backoff
from boundedrun.core.notifications import formats
from boundedrun.core.run.due_events import Event
from boundedrun.fleet.live_ladders import Fleet, LiveLadder
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ApiError
from boundedrun.runtime.tasks import Tasks

log = logging.getLogger(__name__)

_AFTER_FAILURE = Backoff(first=1, longest=300)
_GIVE_UP_SECONDS = 24 * 3600
_SEND_SECONDS = 15
_SLACK_GAP_SECONDS = 1  # Slack takes one message a second at each webhook.
_REFUSES_THE_MESSAGE = (400, 413, 422)


class _Failure(NamedTuple):
    """Its cause never quotes the URL or the answer, since either may hold a secret."""

    cause: str
    retry_after: float = 0
    is_final: bool = False


class Courier:
    def __init__(self, kube: Kube, fleet: Fleet, outbox: Outbox, tasks: Tasks) -> None:
        self._kube, self._fleet, self._outbox, self._tasks = kube, fleet, outbox, tasks
        self._queues: dict[tuple[str, str], deque[Notification]] = {}

    def take(self, notification: Notification) -> None:
        route = notification.ladder, notification.address
        if route not in self._queues:
            self._queues[route] = deque()
            self._tasks.spawn(self._drain(route))
        self._queues[route].append(notification)

    async def _drain(self, route: tuple[str, str]) -> None:
        async with httpx.AsyncClient(timeout=_SEND_SECONDS) as client:
            while self._queues[route]:
                notification = self._queues[route].popleft()
                await self._deliver(client, notification)
                await self._remove(notification)
            del self._queues[route]

    @stamina.retry(on=ApiError, attempts=None, timeout=None)
    async def _remove(self, notification: Notification) -> None:
        await self._outbox.remove(notification)

    async def _deliver(self, client: httpx.AsyncClient, notification: Notification) -> None:
        failures, events = 0, EventRecorder(self._kube, "FleetLadder")
        while found := self._recipient_of(notification):
            ladder, recipient = found
            failure = await self._send(client, recipient, notification)
            if failure is None:
                self._outbox.outcomes.labels(ladder.name, "sent").inc()
                await asyncio.sleep(_SLACK_GAP_SECONDS if recipient.type == "slack" else 0)
                return
            failures += 1
            self._outbox.outcomes.labels(ladder.name, "failed").inc()
            await self._warn(events, ladder, notification, failure)
            if failure.is_final or time.time() > notification.news.at + _GIVE_UP_SECONDS:
                self._outbox.report_dropped(notification, failure.cause)
                return
            await asyncio.sleep(max(_AFTER_FAILURE.after(failures, random.random()), failure.retry_after))
        self._outbox.report_dropped(notification, "the ladder no longer lists this recipient")

    def _recipient_of(self, notification: Notification) -> tuple[LiveLadder, Recipient] | None:
        ladder = self._fleet.ladders.get(notification.ladder)
        listed = (ladder.spec.notify or []) if ladder else []
        recipient = next((each for each in listed if address_of(each) == notification.address), None)
        return (ladder, recipient) if ladder and recipient else None

    async def _send(
        self, client: httpx.AsyncClient, recipient: Recipient, notification: Notification
    ) -> _Failure | None:
        try:
            request = self._request(client, recipient, notification)
            async with asyncio.timeout(_SEND_SECONDS):
                response = await client.send(request, stream=True)
                await response.aclose()
        except LookupError as error:
            return _Failure(str(error))
        except binascii.Error:
            return _Failure("its signing key begins with whsec_, but the rest is not base64")
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError):
            return _Failure("its Secret does not hold an http:// or https:// URL")
        except Exception as error:  # noqa: BLE001 - No error may end this recipient's queue.
            return _Failure(f"it did not answer ({type(error).__name__})")
        if response.is_success:
            return None
        asked = response.headers.get("retry-after", "")
        retry_after = min(float(asked), _AFTER_FAILURE.longest) if asked.isdecimal() else 0
        is_final = response.status_code in _REFUSES_THE_MESSAGE
        return _Failure(f"it answered HTTP {response.status_code}", retry_after, is_final)

    def _request(self, client: httpx.AsyncClient, to: Recipient, notification: Notification) -> httpx.Request:
        url, headers = (
            self._fleet.read_secret(to.url_secret_ref).strip(),
            {"content-type": "application/json"},
        )
        if to.type == "slack":
            body = formats.for_slack(notification.news)
        else:
            body = formats.for_webhook(notification.news)
            key = self._fleet.read_secret(to.signing_secret_ref or to.url_secret_ref).strip()
            headers |= formats.signature_headers(notification.id, body, key, time.time())
        return client.build_request("POST", url, content=body, headers=headers)

    async def _warn(
        self, events: EventRecorder, ladder: LiveLadder, notification: Notification, failure: _Failure
    ) -> None:
        log.warning("could not send the notification %s: %s", notification, failure.cause)
        event = Event(notification.news.at, True, "NotifyFailed", f"{notification.address}: {failure.cause}")
        try:
            await events.post(ladder.document.value.metadata, [event])
        except ApiError as error:
            log.warning("could not post an Event: %s", error)
