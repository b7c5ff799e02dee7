"""The same call in each protocol, and many calls at once."""

import asyncio
import itertools
import json
import socket
from urllib.parse import urlsplit

import aiohttp

from support.lab import as_amounts, charged, chat_body

PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "messages": "/v1/messages",
    "embeddings": "/v1/embeddings",
}
GENERATING = ("chat", "responses", "messages")
CLEAN_ENDS = {"chat": "[DONE]", "responses": "response.completed", "messages": "message_stop"}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOLS = {
    "chat": [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}],
    "responses": [{"type": "function", "name": "weather", "parameters": SCHEMA}],
    "messages": [{"name": "weather", "input_schema": SCHEMA}],
}

_numbers = itertools.count()


def body_of(protocol, text=None, model="worker", **fields):
    text = text or f"request {next(_numbers):08}"
    if protocol in ("chat", "messages"):
        return chat_body(text, model, **fields)
    cap = {"max_output_tokens": 50} if protocol == "responses" else {}
    return {"model": model, "input": text} | cap | fields


def call(run, protocol, text=None, *, gateway=0, headers=None, **fields):
    body = body_of(protocol, text, **fields)
    return run.request("POST", PATHS[protocol], gateway=gateway, headers=headers, json=body)


def events(answer):
    return [json.loads(line[6:]) for line in answer.text.splitlines() if line.startswith("data: {")]


def served_by(answer):
    assert answer.status_code == 200, answer.text
    return answer.headers["x-boundedrun-model"].partition("/")[2]


def refusal(answer):
    return answer.status_code, answer.headers.get("x-boundedrun-reason")


def finish(run):
    """Ends the start, so that every grant comes back at once. Gives the status."""
    run.exit(0)
    return run.ended()


def billed(*sims):
    return as_amounts([sim.bill() for sim in sims])


def assert_exact(status, *sims):
    assert charged(status) == billed(*sims) and "unconfirmed" not in status["ledger"]


def assert_covered(status, *sims):
    assert all(charged(status)[part] >= amount for part, amount in billed(*sims).items())


def send_raw(run, head, body=b"", gateway=0):
    """Sends a request that no client library would, or one to hang up on. Gives the socket."""
    url = urlsplit(run.url(gateway))
    connection = socket.create_connection((url.hostname, url.port), timeout=60)
    line, _, headers = head.partition(b"\r\n")
    lines = [line + b" HTTP/1.1", b"Host: gateway", b"Authorization: Bearer " + run.token.encode(), headers]
    length = [b"Content-Length: %d" % len(body)] if body and b"Content-Length" not in headers else []
    if b"chunked" in headers:
        length = []
    connection.sendall(b"\r\n".join(filter(None, lines + length)) + b"\r\n\r\n" + body)
    return connection


def raw_status(run, head, body=b""):
    with send_raw(run, head, body) as connection:
        return int(connection.recv(65536).split()[1])


def begin_chat(run, gateway=0, **fields):
    return send_raw(run, b"POST /v1/chat/completions", json.dumps(chat_body(**fields)).encode(), gateway)


def crowd(work, count):
    """Runs `await work(chat, n)` for each n at once. `await chat(run, url, ...)` gives the HTTP status."""

    async def main():
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as web:

            async def chat(run, url, **fields):
                headers = {"Authorization": f"Bearer {run.token}"}
                async with web.post(url + PATHS["chat"], json=chat_body(**fields), headers=headers) as answer:
                    await answer.read()
                    return answer.status

            return await asyncio.gather(*(work(chat, n) for n in range(count)))

    return asyncio.run(main())
