"""`record: Content`. Each request repeats its whole conversation, and only what is new in it is sent on."""

import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field

import orjson
import xxhash
from aiohttp import web
from cachetools import LRUCache

from boundedrun.api.fields import Json
from boundedrun.api.records import AnswerRecord, PromptRecord, RunRef
from boundedrun.gateway.refusals import Outcome, Refusal
from boundedrun.providers.plain_text import messages
from boundedrun.providers.plain_text.answers import AnswerText
from boundedrun.providers.request import Request
from boundedrun.runtime.record_buffer import RecordBuffer

_REMEMBERED_RUNS = 10_000
_REMEMBERED_TURNS = 100_000
"""Over all runs. One that has been forgotten is sent again, and the service knows it."""
_LONGEST_PROMPT = 4 * 2**20
"""In characters, of what is new in one request."""
_LEAST_CONTINUED = 1000
_TOO_DEEP = (orjson.JSONEncodeError, RecursionError)
"""JSON that is nested very deeply must cost its record, and not its call."""


@dataclass(slots=True)
class _Thread:
    """What this replica remembers of one run's last request."""

    missed: int = 0
    unanswered: tuple[int, str] | None = None
    """The digest and the exchange of a request that ended with no answer. Its retry joins that exchange."""
    last_text: tuple[int, int] = (0, 0)
    """The length and the digest of its last message."""


@dataclass(slots=True)
class Exchange:
    buffer: RecordBuffer
    thread: _Thread
    run: RunRef
    name: str
    request_digest: int
    model: str = ""
    answer: AnswerText = field(default_factory=AnswerText)

    def finish(self, outcome: Outcome | None) -> None:
        """A streamed answer has been fed to `answer` as it went out."""
        if outcome is None or isinstance(outcome, Refusal):
            ending = outcome.reason if outcome else "Abandoned"
        else:
            ending = "Answered" if outcome.status < 300 else "Rejected"
        if ending != "Answered":
            self.thread.unanswered = (self.request_digest, self.name)
        elif isinstance(outcome, web.Response) and isinstance(outcome.body, bytes):
            self.answer.take_whole(outcome.body)
        record = AnswerRecord(self.run, self.name, self.model, ending, [])
        with suppress(*_TOO_DEEP):
            record.messages = self.answer.messages()
        self.thread.missed += not self.buffer.add(record)


class Transcripts:
    def __init__(self, buffer: RecordBuffer) -> None:
        self._buffer = buffer
        self._threads: LRUCache[str, _Thread] = LRUCache(_REMEMBERED_RUNS)
        self._sent: set[int] = set()
        buffer.on_loss = self._sent.clear

    def begin(self, run: RunRef, start: int, role: str, request: Request) -> Exchange | None:
        thread = self._threads.setdefault(run.uid, _Thread())
        if thread.unanswered and thread.unanswered[0] == request.digest:
            (_, name), thread.unanswered = thread.unanswered, None
            return Exchange(self._buffer, thread, run, name, request.digest)
        with suppress(*_TOO_DEEP):
            if sent := self._send_prompt(thread, run, start, role, request):
                return Exchange(self._buffer, thread, run, sent, request.digest)
        thread.missed += 1
        return None

    def _send_prompt(
        self, thread: _Thread, run: RunRef, start: int, role: str, request: Request
    ) -> str | None:
        """Gives the name of the new exchange."""
        seed = xxhash.xxh3_64_intdigest(run.uid.encode())
        earlier, latest = messages.of_request(request)
        turns = [(xxhash.xxh3_64_intdigest(orjson.dumps(turn), seed), turn) for turn in earlier]
        unsent = [(digest, turn) for digest, turn in turns if digest not in self._sent]
        background = messages.of_items(item for _, turn in unsent for item in turn)
        last_text = _shorten_continued(latest, thread.last_text)
        messages.fit([*reversed(latest), *background], _LONGEST_PROMPT)
        name, known = secrets.token_hex(8), len(turns) - len(unsent)
        record = PromptRecord(run, name, start, time.time(), role, known, background, latest, thread.missed)
        if not self._buffer.add(record):
            return None
        if len(self._sent) > _REMEMBERED_TURNS:
            self._sent.clear()
        self._sent.update(digest for digest, _ in unsent)
        thread.missed, thread.last_text = 0, last_text
        return name


def _shorten_continued(latest: list[Json], before: tuple[int, int]) -> tuple[int, int]:
    """Some agents keep their whole conversation in one message, and add to its end at each turn."""
    if not latest:
        return before
    text, (length, digest) = latest[-1]["text"], before
    if _LEAST_CONTINUED <= length < len(text) and xxhash.xxh3_64_intdigest(text[:length].encode()) == digest:
        latest[-1]["text"] = f"[the last prompt's {length:,} characters, and then:]\n{text[length:]}"
    return len(text), xxhash.xxh3_64_intdigest(text.encode())
