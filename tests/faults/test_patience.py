from types import SimpleNamespace

from faults.patience import STALL_SECONDS, Patience


def test_users_wait_for_slow_work_and_give_up_once_it_stands_still():
    seen = SimpleNamespace(calls=0, now=0)
    patience = Patience(lambda: seen.calls, lambda: seen.now)

    for _ in range(10):
        seen.calls, seen.now = seen.calls + 1, seen.now + STALL_SECONDS - 1
        assert patience.lasts()

    seen.now += STALL_SECONDS - 1
    assert patience.lasts()
    seen.now += 1
    assert not patience.lasts()
