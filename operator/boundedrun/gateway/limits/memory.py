"""Counts the memory that requests, answers and sessions take, so that a replica stays inside its limit.

A run may hold at most a fixed multiple of what is still free (the "dynamic threshold" of network switches).
So a lone run gets most of the memory, some is always left, and the run that holds most is refused first.
"""

import asyncio
import ctypes
import random
import time
from collections import Counter

import orjson
from aiohttp import web

from boundedrun.api.fields import Json
from boundedrun.gateway import refusals
from boundedrun.gateway.limits.conversations import Conversations
from boundedrun.providers.beginning import Beginning
from boundedrun.providers.jsonio.weight import Weight

MIB = 1024 * 1024
DEFAULT_LIMIT = 1024 * MIB
SMALLEST_LIMIT = 256 * MIB
_PROCESS_BYTES = 128 * MIB
"""The interpreter, the ladders and the watches."""

# How much a run may hold, as a multiple of what is free. What has been paid for may go further.
_COPY_SHARE = 0.25
_REQUEST_SHARE = 2
_BACKLOG_SHARE = 4
_ANSWER_SHARE = 16
_FURTHER_ANSWERS_SHARE = 0.5
"""Only one large answer of a run gets the full share. Many half-read ones would wait for each other."""
_SMALL_ANSWER_BYTES = 64 * 1024
_ANSWER_WAIT_SECONDS = 10
_BYTES_A_RETRY_SECOND = 2 * MIB
_LONGEST_RETRY_SECONDS = 19

# The weights are peaks of resident memory, measured over bodies of many shapes and rounded up.
_CALL_BYTES = 48 * 1024
_CHUNK_BYTES = 48
_SESSION_BYTES = 64 * 1024
_COPIES = 6
"""As received, parsed, written out, translated, sent, and encrypted."""
_PASSING_COPIES = 2
"""A conversation that is kept for its next turn is not kept as it was sent or encrypted."""
_WIDE_COPIES = 10
_STATUS_COPIES = 20
_BACKLOG_BYTES = 3 * MIB // 2
"""The full buffers on both sides of a stream whose client has stopped reading."""
_WAITING_ANSWER_BYTES = _BACKLOG_BYTES // 2

# Only glibc has these, and only glibc needs them.
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: 0)
_mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def reuse_freed_pages(limit: int) -> None:
    """glibc would give a large body's pages back after each call, and fault them in again for the next."""
    kept = min(limit, DEFAULT_LIMIT) // 16
    _mallopt(_M_TRIM_THRESHOLD, kept)
    _mallopt(_M_MMAP_THRESHOLD, kept // 2)


def in_memory(body: Weight) -> int:
    """What a call with this body takes."""
    return _CALL_BYTES + body.size * (_WIDE_COPIES if body.is_wide else _COPIES) + body.object_bytes


class Memory:
    """One replica's allowance."""

    def __init__(self, limit: int = DEFAULT_LIMIT, *, has_history: bool = False) -> None:
        if limit < SMALLEST_LIMIT:
            raise ValueError(f"the gateway needs a memory limit of {SMALLEST_LIMIT // MIB}Mi or more")
        self.cache_bytes = limit // 16
        self.record_bytes = limit // 32 if has_history else 0
        # A quarter is left for the parser's scratch space, sockets' buffers and the allocator's waste.
        self.capacity = (limit - _PROCESS_BYTES - self.cache_bytes - self.record_bytes) * 3 // 4
        self.largest_request = self.capacity * _REQUEST_SHARE // (_REQUEST_SHARE + 1)
        self.largest_call = self.capacity * _ANSWER_SHARE // (_ANSWER_SHARE + 1)
        self.used = 0
        self.conversations = Conversations(self.capacity // 3)
        """They are not in `used`, since they make way for whatever is."""
        self.large_answers: dict[str, Reservation] = {}
        """For each run, the call whose answer gets the full share."""
        self._freed_since_trim = 0
        self._by_run: Counter[str] = Counter()
        self._sessions: dict[str, int] = {}
        self._session_bytes = 0

    def held_by(self, run_uid: str) -> int:
        return self._by_run[run_uid]

    def take(self, run_uid: str, size: int, share: float) -> bool:
        if self._by_run[run_uid] + size > share * (self.capacity - self.used - size):
            return False
        self._by_run[run_uid] += size
        self.used += size
        self.make_way()
        return True

    def make_way(self) -> None:
        if self.used + self.conversations.size > self.capacity:
            self._freed_since_trim += self.used + self.conversations.size - self.capacity
            self.conversations.shrink_to(self.capacity - self.used)

    def give_back(self, run_uid: str, size: int) -> None:
        self.used -= size
        self._freed_since_trim += size
        self._by_run[run_uid] -= size
        if not self._by_run[run_uid]:
            del self._by_run[run_uid]

    def trim(self) -> None:
        """glibc keeps the pages of freed text, and Python's small objects cannot reuse them."""
        if self.used > self.capacity // 4 and self._freed_since_trim > self.capacity // 8:
            self._freed_since_trim = 0
            _malloc_trim(0)

    def count_session(self, run_uid: str, run: Json) -> None:
        self._resize_session(run_uid, _SESSION_BYTES + len(orjson.dumps(run)) * _STATUS_COPIES)

    def forget_session(self, run_uid: str) -> None:
        self._resize_session(run_uid, 0)
        del self._sessions[run_uid]

    @property
    def has_too_many_sessions(self) -> bool:
        """While this holds, idle sessions are to be forgotten early."""
        return self._session_bytes > self.capacity // 4

    @property
    def has_far_too_many_sessions(self) -> bool:
        """While this holds, it is better to lose a run's summary than to refuse the calls of all."""
        return self._session_bytes > self.capacity // 2

    def _resize_session(self, run_uid: str, size: int) -> None:
        growth = size - self._sessions.get(run_uid, 0)
        self._sessions[run_uid] = size
        self._session_bytes += growth
        self.used += growth
        self.make_way()


class Reservation:
    """What one request and its answer hold. The server closes it when the answer has been sent."""

    __slots__ = ("_answer", "_has_backlog", "_memory", "_run_uid", "earlier", "request_bytes")

    def __init__(self, memory: Memory, run_uid: str) -> None:
        self._memory, self._run_uid = memory, run_uid
        self.request_bytes = self._answer = 0
        self._has_backlog = False
        self.earlier: Beginning | None = None
        """The known conversation that the request goes on from, between its weighing and its parsing."""

    def grow_request(self, size: int) -> None:
        """Raises a Refusal unless the request may take `size` bytes in all."""
        memory = self._memory
        if size > memory.largest_request:
            raise refusals.too_large(
                f"the body would take more than {memory.largest_request // MIB} MiB of memory once parsed"
            )
        if memory.take(self._run_uid, size - self.request_bytes, _REQUEST_SHARE):
            self.request_bytes = size
            return
        # A refused body is still read and thrown away, so large ones should not all come back at once.
        retry_after = 1 + random.randint(0, min(size // _BYTES_A_RETRY_SECOND, _LONGEST_RETRY_SECONDS))
        if memory.held_by(self._run_uid) > self.request_bytes:
            message = "this run's requests in flight fill its share of the gateway's memory"
            raise refusals.too_many(message, retry_after)
        raise refusals.unavailable(
            "Overloaded", "the gateway has no memory free for this request", retry_after
        )

    def known_conversations(self) -> list[Beginning]:
        return self._memory.conversations.of(self._run_uid)

    def keep_conversation(self, beginning: Beginning, replaces: Beginning | None, body_size: int) -> None:
        size = self.request_bytes - body_size * _PASSING_COPIES
        self._memory.conversations.keep(self._run_uid, beginning, size, replaces)
        self._memory.make_way()

    def free_request(self) -> None:
        """For when the body has been dropped in all its forms, and only the connections are left."""
        self._memory.give_back(self._run_uid, self.request_bytes - _CALL_BYTES)
        self.request_bytes = _CALL_BYTES

    def take_copy(self, size: int) -> bool:
        """Whether there is room for `size` more bytes that the call could do without."""
        return self._take(size + _CHUNK_BYTES, _COPY_SHARE)

    async def take_answer(self, size: int) -> None:
        """Waits for room for `size` more bytes of an answer that is read whole. Raises a Refusal."""
        size *= _COPIES
        if self.request_bytes + self._answer + size > self._memory.largest_call:
            raise refusals.too_large("the answer is too large for the gateway's memory: ask for less")
        give_up_at = time.monotonic() + _ANSWER_WAIT_SECONDS
        while not self._take_for_answer(size):
            if time.monotonic() >= give_up_at or not self.take_backlog(_WAITING_ANSWER_BYTES):
                raise refusals.unavailable("Overloaded", "the gateway has no memory free for the answer")
            await asyncio.sleep(0.05)

    def take_backlog(self, size: int = _BACKLOG_BYTES) -> bool:
        """Whether there is room for the buffers that fill while nobody reads. They are counted once."""
        self._has_backlog = self._has_backlog or self._take(size, _BACKLOG_SHARE)
        return self._has_backlog

    def close(self) -> None:
        self._memory.give_back(self._run_uid, self.request_bytes + self._answer)
        self.request_bytes = self._answer = 0
        self.earlier = None
        if self._memory.large_answers.get(self._run_uid) is self:
            del self._memory.large_answers[self._run_uid]

    def _take_for_answer(self, size: int) -> bool:
        if self._answer + size <= _SMALL_ANSWER_BYTES * _COPIES:
            return self._take(size, _ANSWER_SHARE)
        if self._take(size, _FURTHER_ANSWERS_SHARE):
            return True
        goes_first = self._memory.large_answers.setdefault(self._run_uid, self) is self
        return goes_first and self._take(size, _ANSWER_SHARE)

    def _take(self, size: int, share: float) -> bool:
        if has_room := self._memory.take(self._run_uid, size, share):
            self._answer += size
        return has_room


RESERVATION = web.RequestKey("reservation", Reservation)
