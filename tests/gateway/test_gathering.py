"""A busy replica reads a stream's events together, and leaves the connection as it found it."""

import asyncio
import socket
from contextlib import asynccontextmanager

import pytest

from boundedrun.gateway.call import gathering
from boundedrun.gateway.call.chunks import Chunks
from boundedrun.gateway.call.gathering import BUSY_STREAMS, Gathering
from boundedrun.gateway.http.provider_client import provider_client

END = b""


@asynccontextmanager
async def stream(other_streams):
    """Gives the gateway's end of a stream, a function with which the provider writes, and the socket."""
    writers = asyncio.Queue()

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        writers.put_nowait(writer)

    async with await asyncio.start_server(serve, "127.0.0.1") as server, provider_client() as client:
        upstream = await client.get(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        provider, replica = await writers.get(), Gathering()
        replica.streams = other_streams

        async def write(*events):
            for event in events:
                provider.write(b"%x\r\n%b\r\n" % (len(event), event))
                await asyncio.sleep(0.01)

        with Chunks(upstream, 30, replica) as chunks:
            yield chunks, write, upstream.connection.transport.get_extra_info("socket")
        assert replica.streams == other_streams
        provider.close()


@pytest.fixture
def endless_wait(monkeypatch):
    monkeypatch.setattr(gathering, "WAIT_SECONDS", 3600)


@pytest.mark.parametrize(("others", "expected"), [(0, b"one"), (BUSY_STREAMS, b"onetwo")])
async def test_only_a_busy_replica_gathers(others, expected, endless_wait):
    async with stream(others) as (chunks, write, _):
        chunks.gather()
        reading = asyncio.create_task(chunks.next())
        await write(b"one", b"two")
        chunks.stop_gathering()
        assert await reading == expected


async def test_a_lone_event_is_not_held_for_ever():
    async with stream(BUSY_STREAMS) as (chunks, write, _):
        for event in (b"one", b"two"):
            chunks.gather()
            await write(event)
            assert await chunks.next() == event


async def test_much_data_does_not_wait_and_the_next_call_finds_the_socket_as_it_was(endless_wait):
    async with stream(BUSY_STREAMS) as (chunks, write, connection):
        chunks.gather()
        assert connection.getsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT) > 1
        await asyncio.gather(write(b"x" * 20_000), write(END))
        assert await chunks.next() == b"x" * 20_000
        chunks.gather()
        assert connection.getsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT) == 1
