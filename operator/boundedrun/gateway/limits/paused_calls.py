"""The calls that wait on one replica for their runs to be extended, and the memory that they may take."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from boundedrun.gateway.limits.memory import Memory

_PART_OF_MEMORY = 3
"""Paused calls stay for hours, so they get a fixed third, and cannot crowd out the runs that are working."""
_SHARE_OF_WHAT_IS_FREE = 2
"""As in `Memory`, one run may hold only a multiple of what is still free, so it cannot take it all."""


class PausedCalls:
    def __init__(self, memory: Memory) -> None:
        self.is_closed = False
        """The replica is about to stop, so its calls must wait on another."""
        self._allowance = memory.capacity // _PART_OF_MEMORY
        self._used = 0
        self._bytes: Counter[str] = Counter()
        self._news: dict[str, set[asyncio.Event]] = {}

    @property
    def count(self) -> int:
        return sum(map(len, self._news.values()))

    def has_room(self, run_uid: str, size: int) -> bool:
        return self._bytes[run_uid] + size <= _SHARE_OF_WHAT_IS_FREE * (self._allowance - self._used - size)

    @contextmanager
    def waiting(self, run_uid: str, size: int) -> Iterator[asyncio.Event]:
        """Counts a call while it waits. The event is set whenever the call should look at its run again."""
        news = asyncio.Event()
        self._news.setdefault(run_uid, set()).add(news)
        self._bytes[run_uid] += size
        self._used += size
        try:
            yield news
        finally:
            self._used -= size
            self._bytes[run_uid] -= size
            self._news[run_uid].remove(news)
            if not self._news[run_uid]:
                del self._news[run_uid], self._bytes[run_uid]

    def wake(self, run_uid: str) -> None:
        for news in self._news.get(run_uid, ()):
            news.set()

    def close(self) -> None:
        self.is_closed = True
        for run_uid in self._news:
            self.wake(run_uid)
