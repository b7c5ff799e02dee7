"""A client's request: checked, with the features whose cost has no bound taken out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import orjson
import xxhash

from boundedrun.providers import beginning
from boundedrun.providers.beginning import Beginning, Head
from boundedrun.providers.errors import BadRequest
from boundedrun.providers.jsonio import exact
from boundedrun.providers.jsonio.lenient import Json, as_object, as_text
from boundedrun.providers.payload import Payload
from boundedrun.providers.protocols import Protocol

__all__ = ["BadRequest", "Request", "read_next_request", "read_request", "words_in"]

_MAX_REMOVED = 32
_GAP = "\n[...]\n"
_SPOKEN = (
    "name",
    "text",
    "content",
    "arguments",
    "output",
    "tool_calls",
    "function",
    "parts",
    "functionCall",
    "functionResponse",
)
_LINK = re.compile(r"[A-Za-z0-9+.-]{1,16}://")


@dataclass
class Request:
    protocol: Protocol
    role: str
    stream: bool
    cap: int | None
    choices: int
    deterministic: bool
    """Whether an identical request may be served the same answer."""
    removed: tuple[str, ...]
    payload: Payload
    digest: int
    """A hash of the bytes that the client sent, and of any text that the gateway has added."""
    copy_of: "Request | None" = None

    def estimate(self) -> int:
        return self.payload.estimate()

    def transcript(self, max_bytes: int) -> str:
        """The opening task and the end of the conversation, as plain text."""
        items = [
            item for item in self.payload.items if as_object(item).get("role") not in ("system", "developer")
        ]
        # Agents put their own notes first and the task last, before the model's first turn.
        opening = next((at for at, item in enumerate(items) if not _is_users(item)), len(items))
        share = max_bytes if opening == len(items) else max_bytes // 3
        head = _last_bytes(items[:opening], share)
        tail = _last_bytes(items[opening:], max_bytes - len(head.encode()) - 1)
        return f"{head}\n{tail}".strip()

    def release(self) -> None:
        self.payload.release()
        if self.copy_of:
            self.copy_of.release()


def read_request(protocol: Protocol, raw: bytes, in_path: Json | None = None) -> Request:
    """`in_path` has the fields that the protocol puts in the URL. Raises BadRequest."""
    return read_next_request(protocol, raw, in_path, None)[0]


def read_next_request(
    protocol: Protocol, raw: bytes, in_path: Json | None, earlier: Beginning | None
) -> tuple[Request, Head | None]:
    """The same request, read sooner if `beginning.match` has found an `earlier` one."""
    body, head = beginning.read(protocol, raw, earlier) or (_parsed(raw), None)
    seed = 0
    if in_path:
        body |= in_path
        seed = xxhash.xxh3_64_intdigest(orjson.dumps(in_path))
    role, stream, cap = protocol.take_options(body)
    removed = tuple(dict.fromkeys(protocol.confine(body)))[:_MAX_REMOVED]
    payload = Payload(protocol, body, head)
    if not all(map(protocol.runs_on_client, payload.survey.added_tools)):
        raise BadRequest("a message adds a tool that the provider runs, whose cost has no bound")
    generates = protocol.generates
    request = Request(
        protocol=protocol,
        role=role,
        stream=stream,
        cap=cap,
        choices=protocol.choices(body) if generates else 0,
        deterministic=not generates or (protocol.temperature(body) == 0 and not _depends_on_state(payload)),
        removed=removed,
        payload=payload,
        digest=xxhash.xxh3_128_intdigest(raw, seed),
    )
    return request, head


def _parsed(raw: bytes) -> Json:
    try:
        body = exact.loads(raw)
    except ValueError as error:
        raise BadRequest(f"the body is not valid JSON: {error}") from None
    if not isinstance(body, dict):
        raise BadRequest("the body must be a JSON object")
    return body


def _depends_on_state(payload: Payload) -> bool:
    """Whether the provider adds something that it stores or fetches, which may have changed since."""
    body, survey = payload.body, payload.survey
    if payload.protocol.continues(body) is not None or survey.stored_items or survey.references:
        return True
    return bool(survey.images or survey.unsized) and _has_reference([payload.items, body.get("extra_body")])


def _has_reference(node: object, key: str = "") -> bool:
    if isinstance(node, dict):
        return any(_has_reference(value, name) for name, value in node.items())
    if isinstance(node, list):
        return any(_has_reference(each, key) for each in node)
    if key in ("file_id", "cached_content"):
        return bool(node)
    return key not in ("text", "content", "output") and bool(_LINK.match(as_text(node)))


def _is_users(item: object) -> bool:
    return isinstance(item, str) or as_object(item).get("role") == "user"


def _last_bytes(items: list[object], limit: int) -> str:
    lines: list[bytes] = []
    size = 0
    for item in reversed(items):
        if size > limit:
            break
        if words := " ".join(words_in(item)):
            speaker = as_text(as_object(item).get("role") or as_object(item).get("type")) or "user"
            lines.append(f"{speaker}: {words}".encode())
            size += len(lines[-1]) + 1
    text = b"\n".join(reversed(lines))
    if size > limit:
        kept = limit - len(_GAP)
        text = _GAP.encode() + text[-kept:] if kept > 0 else b""
    return text.decode(errors="ignore")


def words_in(node: object) -> Iterator[str]:
    if isinstance(node, str) and node:
        yield node
    elif isinstance(node, list):
        for each in node:
            yield from words_in(each)
    elif isinstance(node, dict):
        for key in _SPOKEN:
            yield from words_in(node.get(key))
        yield from (orjson.dumps(node[key]).decode() for key in ("input", "args", "response") if key in node)
