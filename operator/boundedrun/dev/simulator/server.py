"""Runs the provider on a loopback port, on a thread of its own."""

import asyncio
import socket
import ssl
import threading
from collections.abc import Coroutine
from typing import Self

import trustme
import uvloop
from aiohttp import web

from boundedrun.dev.simulator.provider import Provider

DEFAULT_KEY = "sk-simulated-provider-key"
_HOST = "127.0.0.1"


class Simulator(Provider):
    def __init__(
        self,
        *,
        host: str = _HOST,
        port: int = 0,
        key: str = DEFAULT_KEY,
        tls: bool = False,
        any_model: bool = False,
        record: bool = True,
    ) -> None:
        super().__init__(key=key, any_model=any_model, record=record)
        self.host, self.port = host, port
        self.ca_pem = ""  # with `tls`, the authority to trust
        self._tls = self._issue_certificate() if tls else None
        self._listener: asyncio.AbstractServer | None = None

    @property
    def url(self) -> str:
        return f"{'https' if self._tls else 'http'}://{self.host}:{self.port}"

    def __enter__(self) -> Self:
        self._socket = _reserve(self.host, self.port)
        self.port = self._socket.getsockname()[1]
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="simulator", daemon=True)
        self._thread.start()
        self.up()
        return self

    def __exit__(self, *_: object) -> None:
        self.down()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._socket.close()

    def up(self) -> None:
        """Listens again on the same port."""
        if not self._listener:
            self._run(self._listen())

    def down(self) -> None:
        """Drops every connection, and refuses new ones."""
        if self._listener:
            self._run(self._close(self._listener))

    def _run(self, work: Coroutine[None, None, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _listen(self) -> None:
        self._http = web.Server(self.handle, handler_cancellation=True, access_log=None)
        self._listener = await self._loop.create_server(
            self._http, sock=self._socket, ssl=self._tls, backlog=4096
        )

    async def _close(self, listener: asyncio.AbstractServer) -> None:
        listener.close()
        self._listener = None
        await asyncio.sleep(0)  # lets a connection that was just accepted be registered
        for connection in self._http.connections:
            if connection.transport:
                connection.transport.abort()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
        self._socket = _reserve(self.host, self.port)

    def _issue_certificate(self) -> ssl.SSLContext:
        authority = trustme.CA()
        self.ca_pem = authority.cert_pem.bytes().decode()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(_HOST, "localhost").configure_cert(context)
        return context


def _reserve(host: str, port: int) -> socket.socket:
    """A bound socket that is not listening refuses connections, and keeps its port from being handed out."""
    reserved = socket.socket()
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reserved.bind((host, port))
    return reserved
