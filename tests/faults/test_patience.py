import json
from types import SimpleNamespace

from faults.patience import STALL_SECONDS, Patience


def test_users_wait_for_slow_work_and_give_up_on_endless_retries(tmp_path):
    clock = SimpleNamespace(now=0)
    patience = Patience(tmp_path, lambda: clock.now)

    def lasts_after(seconds, event):
        clock.now += seconds
        with (tmp_path / "run-0").open("a") as diary:
            print(json.dumps({"event": event}), file=diary)
        return patience.lasts()

    assert all(lasts_after(STALL_SECONDS - 1, "acknowledged") for _ in range(10))
    assert lasts_after(STALL_SECONDS - 1, "retried")
    assert not lasts_after(1, "retried")
