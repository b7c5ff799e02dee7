"""Containers' output: kept in files, and served to the API server for `kubectl logs`."""

import asyncio
import os
import ssl
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from aiohttp import web

from boundedrun.dev.kubelet.launch import LOOPBACK

CHUNK = 2**20  # the most that a pipe can hold


@dataclass(frozen=True)
class Log:
    path: Path
    growing: Callable[[], bool]


def previous(path: Path) -> Path:
    return path.with_suffix(".previous")


@contextmanager
def capture(path: Path) -> Iterator[int]:
    """A pipe into the log. Given the file itself, a script's `>/dev/stderr` would empty it."""
    if path.exists():
        path.replace(previous(path))
    loop = asyncio.get_running_loop()
    source, sink = os.pipe()
    os.set_blocking(source, False)
    with path.open("wb", buffering=0) as file:

        def copy() -> None:
            with suppress(BlockingIOError):
                file.write(os.read(source, CHUNK))

        loop.add_reader(source, copy)
        try:
            yield sink
        finally:
            loop.remove_reader(source)
            copy()
            os.close(source)
            os.close(sink)


@asynccontextmanager
async def serving(
    find: Callable[[str, str, str], Log], port: int, tls: ssl.SSLContext, *more: web.RouteDef
) -> AsyncIterator[None]:
    """`find` takes a namespace, pod and container, and raises LookupError to say why there is no log."""

    async def container_logs(request: web.Request) -> web.StreamResponse:
        if request.query.keys() & {"timestamps", "sinceSeconds", "sinceTime"}:
            raise web.HTTPBadRequest(text="the embedded cluster keeps no times in logs; use --tail")
        try:
            log = find(*(request.match_info[part] for part in ("namespace", "pod", "container")))
        except LookupError as error:
            raise web.HTTPBadRequest(text=str(error)) from error
        if request.query.get("previous") == "true":
            log = Log(previous(log.path), growing=lambda: False)
        try:
            with log.path.open("rb") as file:
                return await _send(request, file, log.growing)
        except FileNotFoundError as error:
            raise web.HTTPBadRequest(text="the container has not run, so it has no log") from error

    app = web.Application()
    app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", container_logs)
    app.add_routes(more)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.2)
    await runner.setup()
    try:
        await web.TCPSite(runner, LOOPBACK, port, ssl_context=tls).start()
        yield
    finally:
        await runner.cleanup()


async def _send(request: web.Request, file: BinaryIO, growing: Callable[[], bool]) -> web.StreamResponse:
    if "tailLines" in request.query:
        await asyncio.to_thread(_seek_tail, file, int(request.query["tailLines"]))
    follow = request.query.get("follow") == "true"
    left = int(request.query.get("limitBytes", 2**62))
    if not follow:
        left = min(left, os.fstat(file.fileno()).st_size - file.tell())
    response = web.StreamResponse(headers={"Content-Type": "text/plain"})
    with suppress(ConnectionError):  # the reader may leave at any time
        await response.prepare(request)
        while left > 0:
            if chunk := file.read(min(left, CHUNK)):
                left -= len(chunk)
                await response.write(chunk)
            elif follow and growing():
                await asyncio.sleep(0.05)
            else:
                break
    return response


def _seek_tail(file: BinaryIO, lines: int) -> None:
    lengths = deque(map(len, file), maxlen=lines)
    file.seek(-sum(lengths), os.SEEK_CUR)
