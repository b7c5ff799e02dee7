"""One container: a process group, started again as its restart policy asks."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from boundedrun.api.fields import Json
from boundedrun.core.backoff import Backoff
from boundedrun.dev.host.processes import Child, Launcher
from boundedrun.dev.kubelet import logs, status, stdin
from boundedrun.dev.kubelet.launch import ConfigError, Launch

RESTART = Backoff(first=1, longest=300)
RECHECK = Backoff(first=0.1, longest=2)
_TERMINATION_BYTES = 4096


async def first_of(*waits: Awaitable[object], timeout: float | None = None) -> None:
    """Wait until one of them is done, and cancel the others."""
    tasks = [asyncio.ensure_future(wait) for wait in waits]
    try:
        done, _ = await asyncio.wait(tasks, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
    for task in done:
        task.result()


def _last_words(launch: Launch) -> str:
    """The end of the termination log, as much as a real kubelet reads."""
    if launch.termination_log and launch.termination_log.is_file():
        with suppress(OSError), launch.termination_log.open("rb") as file:
            file.seek(max(launch.termination_log.stat().st_size - _TERMINATION_BYTES, 0))
            return file.read(_TERMINATION_BYTES).decode(errors="replace")
    return ""


class Container:
    def __init__(self, spec: Json, restart_policy: str, reason: str, on_change: Callable[[], None]) -> None:
        self.spec = spec
        self.status = status.first(spec, reason)
        self.started = asyncio.Event()
        self.stop = asyncio.Event()  # SIGTERM, and no more restarts
        self.kill = asyncio.Event()
        self.was_stopped = False  # It was asked to stop while its process was running.
        self._restart_policy = spec.get("restartPolicy", restart_policy)
        self._on_change = on_change

    async def run(self, prepare: Callable[[Json], Awaitable[Launch]], launcher: Launcher, log: Path) -> None:
        while launch := await self._prepared(prepare):
            if self.status["lastState"]:
                self.status = {**self.status, "restartCount": self.status["restartCount"] + 1}
            with logs.capture(log) as output:
                state = await self._execute(launch, launcher, output)
            if self.stop.is_set() or not self._restarts(state["terminated"]["exitCode"]):
                self._become(state)
                return
            delay = RESTART.after(self.status["restartCount"] + 1, random.random())
            self._become(status.waiting("CrashLoopBackOff", f"back-off {delay:.0f}s"), lastState=state)
            await first_of(self.stop.wait(), timeout=delay)

    def _restarts(self, code: int) -> bool:
        return self._restart_policy == "Always" or (self._restart_policy == "OnFailure" and code != 0)

    async def _prepared(self, prepare: Callable[[Json], Awaitable[Launch]]) -> Launch | None:
        """What to run, once all that it needs is there. None if it is stopped first."""
        failures = 0
        while not self.stop.is_set():
            try:
                launch = await prepare(self.spec)
            except (ConfigError, OSError) as error:
                self._become(status.waiting("CreateContainerConfigError", str(error)))
                failures += 1
                await first_of(self.stop.wait(), timeout=RECHECK.after(failures, random.random()))
            else:
                return None if self.stop.is_set() else launch
        return None

    async def _execute(self, launch: Launch, launcher: Launcher, output: int) -> Json:
        async with AsyncExitStack() as held:
            try:
                source = await held.enter_async_context(stdin.piped(launch.stdin))
                child = await launcher.spawn(launch.argv, launch.env, launch.cwd, output, source)
            except (OSError, ValueError) as error:
                message = f"cannot start {launch.argv[0]!r} in {launch.cwd}: {error}"
                return status.terminated({}, 128, time.time(), "StartError", message)
            self._become(status.running(time.time()), containerID=f"process://{child.pid}")
            self.started.set()
            code = await self._attend(child)
        return status.terminated(self.status["state"], code, time.time(), message=_last_words(launch))

    async def _attend(self, child: Child) -> int:
        await first_of(child.wait(), self.stop.wait())
        self.was_stopped = self.stop.is_set()
        child.terminate()
        await first_of(child.wait(), self.kill.wait())
        return await child.kill()

    def _become(self, state: Json, **fields: object) -> None:
        if state != self.status["state"]:
            self.status = status.changed({**self.status, **fields}, state)
            self._on_change()
