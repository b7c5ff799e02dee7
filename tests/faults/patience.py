"""How long users wait. Stuck agents get no further, however fast or slow the machine under them is."""

import time

STALL_SECONDS = 180


class Patience:
    def __init__(self, diaries, clock=time.monotonic):
        self._diaries, self._clock = diaries, clock
        self._last, self._moved_at = self._progress(), clock()

    def lasts(self):
        if (count := self._progress()) != self._last:
            self._last, self._moved_at = count, self._clock()
        return self._clock() - self._moved_at < STALL_SECONDS

    def _progress(self):
        """The lines in all diaries. Retries do not count, since they can go on for ever."""
        diaries = self._diaries.glob("[a-z]*")  # The storm's signs, in capitals, come and go.
        return sum('"retried"' not in line for path in diaries for line in path.read_text().splitlines())
