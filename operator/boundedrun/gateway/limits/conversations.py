"""Keeps the parsed beginnings of each run's conversations, in memory that calls are not using."""

import time
from collections import OrderedDict
from typing import NamedTuple

from boundedrun.providers.beginning import Beginning

_FOR_EACH_RUN = 32
_IDLE_SECONDS = 120
_SHARE = 2
"""How much a run may hold, as a multiple of what is free."""


class _Entry(NamedTuple):
    run_uid: str
    size: int
    used_at: float


class Conversations:
    """A run is shown only its own.

    When they fill their room, a run's new conversation can displace only its own older ones. Agents call by
    turns, so displacing the least recently used of all would lose each one just before it was needed.
    """

    def __init__(self, capacity: int) -> None:
        self.size = 0
        self._capacity = capacity
        self._entries: OrderedDict[Beginning, _Entry] = OrderedDict()
        self._by_run: dict[str, dict[Beginning, int]] = {}
        """Both are in the order of use."""

    def of(self, run_uid: str) -> list[Beginning]:
        return list(self._by_run.get(run_uid, ()))

    def keep(self, run_uid: str, beginning: Beginning, size: int, replaces: Beginning | None) -> None:
        if replaces and replaces in self._entries:
            self._forget(replaces)
        own = self._by_run.get(run_uid, {})
        held = sum(own.values())
        most = (self._capacity - self.size + held) * _SHARE // (_SHARE + 1)
        if size > most:
            return
        while len(own) >= _FOR_EACH_RUN or held + size > most:
            oldest = next(iter(own))
            held -= own[oldest]
            self._forget(oldest)
        self._by_run.setdefault(run_uid, {})[beginning] = size
        self._entries[beginning] = _Entry(run_uid, size, time.monotonic())
        self.size += size

    def shrink_to(self, size: int) -> None:
        while self._entries and self.size > size:
            self._forget(next(iter(self._entries)))

    def forget_idle(self, now: float) -> None:
        while self._entries and next(iter(self._entries.values())).used_at < now - _IDLE_SECONDS:
            self._forget(next(iter(self._entries)))

    def _forget(self, beginning: Beginning) -> None:
        run_uid, size, _ = self._entries.pop(beginning)
        self.size -= size
        del self._by_run[run_uid][beginning]
        if not self._by_run[run_uid]:
            del self._by_run[run_uid]
