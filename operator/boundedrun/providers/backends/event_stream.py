"""Turns AWS's binary event stream into server-sent events, which is the form that every meter reads."""

import base64
import struct
import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache

from boundedrun.providers.jsonio.lenient import as_object, as_text, parsed, without
from boundedrun.providers.protocols import sse

_PRELUDE = struct.Struct(">III")
"""The size of a message, the size of its headers, and a checksum of those two."""
_CHECKSUM_BYTES = 4
_LARGEST_HEAD = 128 * 1024
_STATUSES = {
    "validationException": 400,
    "modelTimeoutException": 408,
    "throttlingException": 429,
    "serviceUnavailableException": 503,
}


class EventStream(sse.Frames):
    """A `chunk` gives the model's own event. Any other event gives `{its type: its payload}`."""

    def __init__(self) -> None:
        super().__init__()
        self._unread = bytearray()

    def feed(self, data: bytes) -> bytes:
        self._unread += data
        try:
            return b"".join([_event(_headers(head), payload) for head, payload in _messages(self._unread)])
        except (ValueError, KeyError, struct.error):
            raise sse.FramingError("the answer is not an AWS event stream") from None


def _messages(unread: bytearray) -> Iterator[tuple[bytes, bytes]]:
    """Takes out each whole message, as its headers and its payload. botocore is five times as slow at it."""
    while len(unread) >= _PRELUDE.size:
        size, head_size, checksum = _PRELUDE.unpack_from(unread)
        head_end = _PRELUDE.size + head_size
        is_sound = head_size <= _LARGEST_HEAD and head_end + _CHECKSUM_BYTES <= size <= sse.MAX_EVENT_BYTES
        if not is_sound or checksum != zlib.crc32(unread[: _PRELUDE.size - _CHECKSUM_BYTES]):
            raise ValueError("a message's prelude is damaged")
        if len(unread) < size:
            return
        message = bytes(unread[: size - _CHECKSUM_BYTES])
        if int.from_bytes(unread[len(message) : size]) != zlib.crc32(message):
            raise ValueError("a message is damaged")
        del unread[:size]
        yield message[_PRELUDE.size : head_end], message[head_end:]


@lru_cache(maxsize=16)
def _headers(head: bytes) -> Mapping[str, str]:
    """Nearly every message has the same ones as the last."""
    from botocore.eventstream import EventStreamHeaderParser, ParserError

    try:
        return dict(EventStreamHeaderParser().parse(head))
    except ParserError as error:
        raise ValueError(error) from None


def _event(headers: Mapping[str, str], payload: bytes) -> bytes:
    content = as_object(parsed(payload))
    if headers[":message-type"] != "event":
        kind = headers.get(":exception-type") or headers.get(":error-code", "")
        message = content.get("message") or headers.get(":error-message")
        error = {"type": kind, "message": as_text(message), "code": _STATUSES.get(kind, 500)}
        return sse.event("error", {"error": error})
    if headers[":event-type"] != "chunk":
        return sse.event(None, {headers[":event-type"]: without(content, "p")})  # `p` is only padding.
    data = base64.b64decode(as_text(content.get("bytes")))
    name = as_text(as_object(parsed(data)).get("type"))
    return b"event: %b\ndata: %b\n\n" % (_one_line(name.encode()), _one_line(data))


def _one_line(data: bytes) -> bytes:
    return data.translate(None, b"\r\n")
