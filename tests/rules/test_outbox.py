"""A recipient that takes nothing costs no other recipient a message."""

from types import SimpleNamespace

from prometheus_client import CollectorRegistry

from boundedrun.api.ladder import Recipient
from boundedrun.controller.notifications.outbox import MAX_WAITING, Outbox
from boundedrun.core.notifications.news import News


async def nothing(*_):
    pass


async def test_only_the_recipient_that_is_behind_loses_messages():
    notify = [
        Recipient.model_validate({"type": "slack", "urlSecretRef": {"name": name, "key": "url"}})
        for name in ("dead", "alive")
    ]
    ladder = SimpleNamespace(
        spec=SimpleNamespace(notify=notify, namespace_selector=None),
        status=SimpleNamespace(notifying_since=0),
    )
    fleet = SimpleNamespace(ladders={"main": ladder}, selects=lambda *_: True)
    outbox = Outbox(fleet, SimpleNamespace(create=nothing, delete=nothing), CollectorRegistry())
    run = SimpleNamespace(value=SimpleNamespace(status=SimpleNamespace(notified=None)), update=nothing)
    words = dict.fromkeys(("kind", "namespace", "name", "reason", "spent", "next"), "x")
    waiting, sent = [], 0
    outbox.on_queued = waiting.append

    for number in range(MAX_WAITING + 10):
        await outbox.announce(run, "main", News(event="Exhausted", at=1, uid=str(number), **words))
        if "alive" in waiting[-1].address:
            await outbox.remove(waiting.pop())
            sent += 1

    assert (len(waiting), sent) == (MAX_WAITING, MAX_WAITING + 10)
