"""Reads files of recorded requests and answers. Nothing here comes from the gateway."""

import json
import lzma
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from replay import bedrock

Json = dict[str, Any]

SUFFIXES = (".jsonl", ".jsonl.xz")
ROUTES = {
    "chat": "/chat/completions",
    "responses": "/responses",
    "messages": "/messages",
    "embeddings": "/embeddings",
}
_GEMINI_CALL = re.compile(r"/models/([^/]+):(generate|streamGenerate)Content")


class Unreadable(Exception):
    """A path holds no recordings, or a line is not one."""


@dataclass(frozen=True)
class Recording:
    source: str
    method: str
    url: str
    request_headers: dict[str, str]
    request: Any
    status: int
    headers: dict[str, str]
    body: str
    binary: bytes = b""
    """The bytes of a binary stream, whose events `body` gives as text."""

    @property
    def conversation(self) -> str:
        return self.source.partition("#")[0]

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @cached_property
    def bedrock_route(self) -> bedrock.Route | None:
        return bedrock.route_of(self.url, self.request)

    @cached_property
    def protocol(self) -> str | None:
        if self.bedrock_route:
            return self.bedrock_route.protocol
        path = urlsplit(self.url).path
        if _GEMINI_CALL.search(path):
            return "gemini"
        return next((name for name, route in ROUTES.items() if path.endswith(route)), None)

    @property
    def clients_request(self) -> Json:
        """Bedrock's route says what a client says in the body."""
        route = self.bedrock_route
        if route and route.protocol == "converse":
            return dict(self.request)
        streamed = {"stream": route.is_stream} if route else {}
        return {"model": self.model, **streamed, **self.request}

    @property
    def is_stream(self) -> bool:
        return self.body.lstrip("\ufeff \r\n").startswith(("data:", "event:", ":"))

    @cached_property
    def documents(self) -> list[Json]:
        """The answer's JSON objects: the body, or the data of each event."""
        lines = self.body.split("\n")
        texts = [line[5:] for line in lines if line.startswith("data:")] if self.is_stream else [self.body]
        return [document for document in map(_decoded, texts) if isinstance(document, dict)]

    @cached_property
    def model(self) -> str:
        """The model that was asked for, or else the one that answered."""
        if self.bedrock_route:
            return self.bedrock_route.model
        if in_path := _GEMINI_CALL.search(self.url):
            return in_path[1]
        names = (field(each, "model") for each in (self.request, *map(unwrapped, self.documents)))
        return next((name for name in names if name and isinstance(name, str)), "unnamed")


def field(node: Any, *path: str) -> Any:
    for key in path:
        node = node.get(key) if isinstance(node, dict) else None
    return node


def unwrapped(event: Json) -> Json:
    """Streams of Responses, Messages and Converse carry the answer inside some of their events."""
    holders = ("response", "message", "metadata") if len(event) == 1 else ("response", "message")
    return next((event[key] for key in holders if isinstance(event.get(key), dict)), event)


def files_in(path: Path) -> list[Path]:
    if not path.exists():
        raise Unreadable(f"{path} does not exist")
    files = (
        sorted(each for each in path.iterdir() if each.name.endswith(SUFFIXES)) if path.is_dir() else [path]
    )
    if not files:
        raise Unreadable(f"{path} holds no file that ends in {' or '.join(SUFFIXES)}")
    return files


def read(path: Path) -> Iterator[Recording]:
    try:
        with lzma.open(path) if path.suffix == ".xz" else path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    yield _recording(line, f"{path}:{number}")
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise Unreadable(f"{path}: {error}") from None


def _recording(line: bytes, place: str) -> Recording:
    try:
        entry = json.loads(line)
        is_events = entry.get("bodyBase64") and bedrock.route_of(entry["url"], None)
        binary = bedrock.stream_bytes(entry["bodyBase64"]) if is_events else b""
        return Recording(
            source=entry.get("source") or place,
            method=entry["method"].upper(),
            url=entry["url"],
            request_headers=entry.get("requestHeaders") or {},
            request=entry.get("request"),
            status=int(entry["status"]),
            headers={name.lower(): value for name, value in (entry.get("headers") or {}).items()},
            body=bedrock.as_event_lines(binary) if is_events else entry.get("body") or "",
            binary=binary,
        )
    except (ValueError, KeyError, TypeError, AttributeError, struct.error) as error:
        raise Unreadable(f"{place} is not a recording: {error!r}") from None


def _decoded(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return None
