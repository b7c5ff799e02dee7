"""Days, months, old records and the order of a line."""

import random
from datetime import UTC, datetime

import pytest

from boundedrun.api.account import Booking
from boundedrun.controller.jobs import causes
from boundedrun.core.accounts import quota
from boundedrun.core.accounts.line import Line, Place
from boundedrun.core.accounts.quota import Quota
from boundedrun.core.budget.amount import Amount


def noon(*date):
    return datetime(*date, 12, tzinfo=UTC).timestamp()


def spend(record, pico, now, ladder="default"):
    record.bookings["uid"] = Booking(name="run", ladder=ladder, budget=100)
    for _ in range(2):
        quota.close(record, "uid", Amount(pico=pico), now)


def test_a_day_and_a_month_each_begin_at_nothing():
    record = Quota()
    spend(record, 5, noon(2027, 12, 30))
    spend(record, 3, noon(2027, 12, 31))

    def spent(*date):
        return [quota.spent(record, period, None, noon(*date)) for period in ("day", "month")]

    assert spent(2027, 12, 31) == [3, 8] and spent(2028, 1, 1) == spent(2028, 12, 31) == [0, 0]
    assert spent(2027, 12, 30) == [3, 8], "a clock that steps back must refund nothing"
    assert quota.ends_at("month", noon(2027, 12, 31)) == noon(2028, 1, 1) - 12 * 3600


def test_a_record_does_not_grow_with_the_runs_that_have_finished():
    record, sizes = Quota(), []
    for number in range(1000):
        spend(record, 0, noon(2027, 1, 1) + number * 3600, ladder=f"default.local-{number}")
        sizes.append(len(record.model_dump_json()))

    assert max(sizes) == sizes[0]


def test_an_old_record_is_added_once_and_only_today_s_spend_counts():
    now, record = noon(2027, 1, 2), Quota()
    bookings = {"uid": {"name": "run", "spentBefore": 1, "budget": 9}}
    for ladder, day in [("a", now), ("a", now), ("b", noon(2027, 1, 1))]:
        old = {"ladder": ladder, "namespace": "team", "day": day // 86400, "spent": 4, "bookings": bookings}
        quota.absorb(record, Quota.model_validate(old), now)

    assert [quota.spent(record, "day", ladder, now) for ladder in (None, "a", "b")] == [4, 4, 0]
    assert [uid for uid, _ in quota.bookings_on(record, "a")] == ["uid"]


def test_the_oldest_is_always_first_and_a_line_keeps_nothing_of_those_who_left():
    chance, line, waiting = random.Random(1), Line(), {}
    for step in range(3000):
        uid = str(chance.randrange(60))
        if chance.random() < 0.5:
            line.join(place := Place(int(uid) // 10, step, uid, uid))
            waiting.setdefault(uid, place)
        else:
            line.leave(uid)
            waiting.pop(uid, None)
        assert line.first == min(waiting.values(), default=None) and len(line._heap) <= 2 * len(waiting) + 1


@pytest.mark.parametrize(
    ("cause", "waits"),
    [
        ("Unschedulable: 0/3 nodes are available: 3 Insufficient nvidia.com/gpu.", True),
        ('FailedCreate: pods "a" is forbidden: exceeded quota: team, requested: pods=1', True),
        ('Unschedulable: 0/3 nodes are available: persistentvolumeclaim "data" not found.', False),
        ("Unschedulable: 0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims.", False),
        ("ImagePullBackOff: Back-off pulling image", False),
    ],
)
def test_only_a_lack_of_room_counts_as_a_queue(cause, waits):
    assert causes.is_lack_of_room(cause) == waits
