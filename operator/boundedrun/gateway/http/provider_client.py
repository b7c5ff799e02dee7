"""The HTTP client with which providers are called."""

import asyncio
from functools import partial
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler


class _Handler(ResponseHandler):
    def resume_reading(self, resume_parser: bool = True) -> None:
        """aiohttp calls this for each event of a stream, and would run its parser again each time."""
        if self._reading_paused:
            super().resume_reading(resume_parser)


def provider_client(**pooling: Any) -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(limit=0, **pooling)
    handler: type[ResponseHandler] = _Handler
    connector._factory = partial(handler, loop=asyncio.get_running_loop())
    # aiohttp would read half a megabyte ahead for each answer, which no reservation counts.
    client = aiohttp.ClientSession(
        connector=connector, cookie_jar=aiohttp.DummyCookieJar(), read_bufsize=32_768
    )
    client._retry_connection = False  # aiohttp would send some requests again, uncounted
    return client
