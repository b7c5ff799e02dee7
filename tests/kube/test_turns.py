"""A fleet's requests wait for their turn in the client, and do not swamp the API server."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import aiohttp
from aiohttp import web
from aiohttp.test_utils import TestServer

from boundedrun.kube import client
from boundedrun.kube.client import MOST_AT_ONCE, Kube
from boundedrun.kube.errors import ApiError
from boundedrun.kube.resources import LEASES, RUNS

OBJECT = {"metadata": {"namespace": "a", "name": "b"}}


@asynccontextmanager
async def stuck_on_writes_to_runs():
    """Gives the client, the writes that have arrived, and the event that lets them be answered."""
    arrived, answer_now = asyncio.Queue(), asyncio.Event()

    async def answer(request):
        if request.method == "PUT" and RUNS.plural in request.path:
            arrived.put_nowait(request)
            await answer_now.wait()
        return web.json_response(OBJECT)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    async with TestServer(app) as server, aiohttp.ClientSession(server.make_url("/")) as session:
        yield Kube(session, dict), arrived, answer_now
        answer_now.set()


def write_many(kube):
    return asyncio.gather(*(kube.replace(RUNS, OBJECT) for _ in range(500)), return_exceptions=True)


async def test_reads_and_leases_pass_the_writes_that_wait():
    async with stuck_on_writes_to_runs() as (kube, arrived, answer_now):
        writes = write_many(kube)
        for _ in range(MOST_AT_ONCE):
            await arrived.get()
        assert await kube.get(RUNS, "a", "b") == await kube.replace(LEASES, OBJECT) == OBJECT
        assert arrived.empty()
        answer_now.set()
        assert await writes == [OBJECT] * 500


async def test_when_the_server_is_silent_the_whole_line_gives_up(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(client, "time", clock)
    monkeypatch.setattr(client, "_REQUEST_TIMEOUT", aiohttp.ClientTimeout(total=0.2))
    async with stuck_on_writes_to_runs() as (kube, arrived, _):
        writes = write_many(kube)
        await asyncio.sleep(0)  # Now every one of them has asked for its turn.
        clock.monotonic = lambda: 11
        assert all(isinstance(error, ApiError) and error.transient for error in await writes)
        assert arrived.qsize() <= MOST_AT_ONCE
