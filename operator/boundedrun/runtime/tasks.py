"""Background tasks that end with their process."""

import asyncio
import logging
import signal
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any

from boundedrun.kube.informer import Informer

log = logging.getLogger(__name__)


class Tasks:
    """Background work. `stop` is set by a signal, or when a loop that the process needs has ended."""

    def __init__(self) -> None:
        self.stop = asyncio.Event()
        self.failed = False
        self._running: set[asyncio.Task[None]] = set()

    def stop_on_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self.stop.set)

    def spawn(self, work: Coroutine[Any, Any, None], *, vital: bool = False) -> asyncio.Task[None]:
        def done(task: asyncio.Task[None]) -> None:
            self._running.discard(task)
            if task.cancelled():
                return
            if error := task.exception():
                log.error("background work failed", exc_info=error)
            if vital and not self.stop.is_set():
                self.failed = True
                self.stop.set()

        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(done)
        return task

    async def unless_stopped(self, work: Coroutine[Any, Any, None]) -> bool:
        """Awaits `work`, and says whether it finished before `stop` was set."""
        both = [self.spawn(work), asyncio.create_task(self.stop.wait())]
        await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
        for task in both:
            task.cancel()
        return not self.stop.is_set()

    async def follow(self, informers: Sequence[Informer]) -> None:
        """Starts each informer after the one before it has synced, because a ladder needs its Secrets."""
        for informer in informers:
            self.spawn(informer.run(), vital=True)
            await informer.synced.wait()

    async def close(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)


async def nap(wake: asyncio.Event, seconds: float | None) -> bool:
    """Sleeps until the time is up or `wake` is set, clears it, and says whether it was set."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await wake.wait()
    was_woken = wake.is_set()
    wake.clear()
    return was_woken
