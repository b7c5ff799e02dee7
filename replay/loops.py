"""Shows a recorded conversation to the loop detector. Its agent got to the end, so any stop is false."""

import json
from typing import NamedTuple

from boundedrun.providers.conversation.exchanges import last_exchange
from boundedrun.providers.conversation.loops import LoopWatch
from boundedrun.providers.errors import BadRequest
from boundedrun.providers.protocols import PROTOCOLS
from boundedrun.providers.request import Request, read_request
from replay.recordings import Recording


class Followed(NamedTuple):
    calls: int
    with_nothing_new: int
    """The most such calls in a row."""
    stop: str | None


def follow(turns: list[Recording]) -> Followed:
    """Each call comes straight after the last, so that none gets the room of a poll or a parallel sample."""
    watch, calls, most = LoopWatch(), 0, 0
    for request in filter(None, map(_request_of, turns)):
        step = watch.step_of(request, last_exchange(request) if request.protocol.generates else None, now=0)
        if stop := watch.caught(step, max_repeats=None):
            return Followed(calls, most, stop)
        watch.note_answer(step, request.digest, began_at=0, now=0)
        calls, most = calls + 1, max(most, watch.calls_with_nothing_new)
    return Followed(calls, most, None)


def _request_of(turn: Recording) -> Request | None:
    if turn.method != "POST" or turn.protocol is None or not isinstance(turn.request, dict):
        return None
    try:
        return read_request(PROTOCOLS[turn.protocol], json.dumps(turn.clients_request).encode())
    except BadRequest:
        return None
