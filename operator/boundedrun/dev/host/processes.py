"""Child processes. Each leads a process group that ends with it, and none outlives the cluster."""

import asyncio
import os
import signal
import socket
import sys
from asyncio.subprocess import DEVNULL, PIPE, STDOUT, Process
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from boundedrun.dev.host import reaper
from boundedrun.dev.host.home import Home


class Child:
    def __init__(self, process: Process, orders: asyncio.StreamWriter) -> None:
        self.pid = process.pid
        orders.write(b"+%d\n" % self.pid)
        self._ended = asyncio.create_task(self._reap(process, orders))

    async def _reap(self, process: Process, orders: asyncio.StreamWriter) -> int:
        code = await process.wait()
        reaper.kill_group(self.pid)
        orders.write(b"-%d\n" % self.pid)
        return code if code >= 0 else 128 - code

    async def wait(self) -> int:
        """The exit code, which is 128 + N after signal N."""
        return await asyncio.shield(self._ended)

    def terminate(self) -> None:
        """SIGTERM to the main process alone, as a container runtime sends it."""
        if not self._ended.done():
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGTERM)
                os.kill(self.pid, signal.SIGCONT)  # a paused process would sit out its grace

    async def kill(self) -> int:
        if not self._ended.done():
            reaper.kill_group(self.pid)
        return await self.wait()

    async def stop(self, grace: float) -> None:
        if grace > 0:
            self.terminate()
            await asyncio.wait([self._ended], timeout=grace)
        await self.kill()


class Launcher:
    def __init__(self, orders: asyncio.StreamWriter, held: ExitStack) -> None:
        self._orders = orders
        self._held = held

    async def spawn(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        output: int,
        stdin: int = DEVNULL,
        errors: int = STDOUT,
    ) -> Child:
        process = await asyncio.create_subprocess_exec(
            *argv, env=env, cwd=cwd, stdin=stdin, stdout=output, stderr=errors, start_new_session=True
        )
        return Child(process, self._orders)

    def reserve_port(self) -> int:
        """A free loopback port, kept free for a child across its restarts."""
        holder = self._held.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port: int = holder.getsockname()[1]
        if sys.platform != "linux":  # only Linux lets a server bind beside a socket that does not listen
            holder.close()
        return port


@asynccontextmanager
async def launching(home: Home) -> AsyncIterator[Launcher]:
    argv = [sys.executable, "-I", "-S", reaper.__file__, str(home.lock), str(home.description)]
    process = await asyncio.create_subprocess_exec(
        *argv, stdin=PIPE, stdout=DEVNULL, pass_fds=[home.lock], start_new_session=True
    )
    assert process.stdin
    try:
        with ExitStack() as held:
            yield Launcher(process.stdin, held)
    finally:
        process.stdin.close()
        await process.wait()
