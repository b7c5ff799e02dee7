"""How long users wait. A stuck system makes no progress, however fast or slow the machine under it is."""

import time

STALL_SECONDS = 180


class Patience:
    def __init__(self, progress, clock=time.monotonic):
        """`progress` returns a count that cannot grow for ever, such as the calls billed under budgets."""
        self._progress, self._clock = progress, clock
        self._last, self._moved_at = progress(), clock()

    def lasts(self):
        if (count := self._progress()) != self._last:
            self._last, self._moved_at = count, self._clock()
        return self._clock() - self._moved_at < STALL_SECONDS
