"""AWS's binary event stream gives the same events however it is cut, and none once it is damaged."""

import struct
import zlib

import pytest

from boundedrun.dev.simulator.wires import eventstream
from boundedrun.providers.backends.event_stream import EventStream
from boundedrun.providers.protocols.sse import FramingError

STREAM = eventstream.event("messageStart", {"role": "assistant"}) + eventstream.event("messageStop", {})
EVENTS = b'data: {"messageStart":{"role":"assistant"}}\n\ndata: {"messageStop":{}}\n\n'


def checksummed(data):
    return data + struct.pack(">I", zlib.crc32(data))


def test_it_may_be_cut_anywhere():
    for at in range(len(STREAM)):
        frames = EventStream()
        assert frames.feed(STREAM[:at]) + frames.feed(STREAM[at:]) == EVENTS


def test_a_changed_byte_is_noticed_anywhere():
    for at in range(len(STREAM)):
        with pytest.raises(FramingError):
            EventStream().feed(STREAM[:at] + bytes([STREAM[at] ^ 1]) + STREAM[at + 1 :])


@pytest.mark.parametrize(("size", "head"), [(0, b""), (2**31, b""), (16, b""), (18, b"\x01a"), (16, b"ab")])
def test_a_message_with_true_checksums_must_still_make_sense(size, head):
    with pytest.raises(FramingError):
        EventStream().feed(checksummed(checksummed(struct.pack(">II", size, len(head))) + head))
