"""The provider behind every proxy: `python -m benchmarks.servers.mock PORT [PEM]`. The model sets its pace.

With a file that holds a key and its certificate, it serves TLS.
"""

import asyncio
import ssl
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache, partial

import msgspec
import orjson
import uvloop
from aiohttp import web

from benchmarks.servers.answers import ANSWERS, WORDS
from benchmarks.wires import PATHS

MODELS = {
    "instant": "answers at once",
    "paced": "spreads its words over half a second",
    "writing": "sends a word every 10 ms, as a fast model does",
    "dated": "does the same, and follows each word with the time at which it was sent",
    "held": "sends a word a second until POST /release",
    "steady": "answers after 50 ms",
    "stuck": "answers after 140 s",
    "flood": "sends megabytes, as fast as they are read",
}
SPARES = [f"spare-{n}" for n in range(100)]
FLOOD_WORDS = 200_000
DELAYS = {"steady": 0.05, "stuck": 140}
POISON = "POISON"
"""A request with this near its beginning gets a 500."""
ACCESS_KEY = "BENCHMARKS"
"""What is signed with this AWS key goes on the gateway's bill."""
_MODEL_PATHS = {
    "/v1beta/models/{model}:{verb}": "gemini",
    "/v1beta1/projects/{project}/locations/global/publishers/google/models/{model}:{verb}": "gemini",
    "/v1/projects/{project}/locations/global/publishers/anthropic/models/{model}:{verb}": "messages",
    "/model/{model}/{verb:invoke.*}": "invoke",
    "/model/{model}/{verb:converse.*}": "converse",
}


class _Asked(msgspec.Struct):
    model: str = ""
    stream: bool = False
    max_tokens: int = WORDS
    max_completion_tokens: int = WORDS


class Mock:
    def __init__(self) -> None:
        self._bills: dict[str, Counter[str]] = defaultdict(Counter)
        self._releases = 0

    def app(self) -> web.Application:
        app = web.Application(client_max_size=2**26)
        app.add_routes(web.post(path, partial(self._answer, protocol)) for protocol, path in PATHS.items())
        app.add_routes([web.get("/v1/models", self._models), web.get("/bill/{key}", self._bill)])
        app.add_routes(web.post(path, partial(self._answer, wire)) for path, wire in _MODEL_PATHS.items())
        app.add_routes(web.get(path, self._named_models) for path in ("/v1beta/models", "/foundation-models"))
        app.add_routes([web.post("/release", self._release)])
        return app

    async def _answer(self, protocol: str, request: web.Request) -> web.StreamResponse:
        body = await request.read()
        asked, read = msgspec.json.decode(body, type=_Asked), len(body) // 4
        if path := request.match_info:
            asked.model, asked.stream = path["model"], "stream" in path["verb"]
        if POISON.encode() in body[:200]:
            return web.json_response({"error": {"message": "the template failed"}}, status=500)
        written, releases = min(asked.max_tokens, asked.max_completion_tokens, WORDS), self._releases
        if request.headers.get("User-Agent") != "boundedrun-probe":  # those are no run's calls
            bill = self._bills[_key_of(request)]
            bill.update({"calls": 1, "tokens": read + written, "output": written, protocol: 1})
            if delay := DELAYS.get(asked.model):
                await asyncio.sleep(delay)
        whole, (opening, word, end) = _rendered(protocol, asked.model, read, written)
        if not asked.stream:
            if asked.model == "paced":
                await asyncio.sleep(0.5)
            return web.Response(body=whole, content_type="application/json")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with suppress(ConnectionError):
            await response.prepare(request)
            await response.write(opening)
            is_flood, is_dated = asked.model == "flood", asked.model == "dated"
            for _ in range(FLOOD_WORDS // WORDS if is_flood else written):
                await response.write(word * WORDS if is_flood else _dated(word) if is_dated else word)
                if is_flood:
                    await asyncio.sleep(0)  # or the mock itself would keep its other callers waiting
                elif asked.model == "paced":
                    await asyncio.sleep(0.5 / WORDS)
                elif asked.model in ("writing", "dated"):
                    await asyncio.sleep(0.01)
                elif asked.model == "held" and self._releases == releases:
                    await asyncio.sleep(1)
            await response.write_eof(end)
        return response

    async def _models(self, _: web.Request) -> web.Response:
        return web.json_response({"object": "list", "data": [{"id": name} for name in (*MODELS, *SPARES)]})

    async def _named_models(self, _: web.Request) -> web.Response:
        return web.json_response({"models": [{"name": f"models/{name}"} for name in MODELS]})

    async def _bill(self, request: web.Request) -> web.Response:
        return web.json_response(self._bills[request.match_info["key"]])

    async def _release(self, _: web.Request) -> web.Response:
        self._releases += 1
        return web.Response()


def _key_of(request: web.Request) -> str:
    names = ("x-api-key", "x-goog-api-key", "Authorization")
    given = next(request.headers[name] for name in names if name in request.headers)
    return "boundedrun" if f"Credential={ACCESS_KEY}/" in given else given.split()[-1]


def _dated(event: bytes) -> bytes:
    return event.replace(b"word ", b"word %f;" % time.monotonic())


@cache
def _rendered(protocol: str, model: str, read: int, written: int) -> tuple[bytes, list[bytes]]:
    whole, events = ANSWERS[protocol](model, read, written)
    return orjson.dumps(whole), events


def serve(app: web.Application, tls: ssl.SSLContext | None = None) -> None:
    port, loop = int(sys.argv[1]), uvloop.new_event_loop()
    web.run_app(app, host="127.0.0.1", port=port, ssl_context=tls, access_log=None, backlog=4096, loop=loop)


def _tls(pem: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    return context


if __name__ == "__main__":
    serve(Mock().app(), *map(_tls, sys.argv[2:]))
