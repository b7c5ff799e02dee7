"""Sends one recording through the gateway's own code, and compares the result with what the provider said."""

import copy
import json
import time
from collections.abc import Iterator
from enum import Enum, StrEnum, auto
from typing import NamedTuple

import orjson

from boundedrun.api.units import PICO_PER_USD
from boundedrun.providers.backends.failures import Failure, classify
from boundedrun.providers.call import Call, Hints, prepare
from boundedrun.providers.errors import BadRequest, Unfit
from boundedrun.providers.protocols import PROTOCOLS
from boundedrun.providers.protocols.base import Options
from boundedrun.providers.protocols.usage import Usage
from boundedrun.providers.reader import Reader
from boundedrun.providers.recent import Recent
from boundedrun.providers.request import Request, read_request
from boundedrun.providers.translate import CLIENTS, Rules, Untranslatable, translate
from boundedrun.providers.translate.rules import rules_for
from replay import bedrock, expected, tight, translations
from replay.expected import Blame
from replay.recordings import Recording, field
from replay.reported import reported
from replay.rungs import target_for

_PIECE_BYTES = 1021  # Streams arrive in pieces that ignore the boundaries of events.
_DETAIL_CHARS = 300
_TAKES_ALL = Rules(documents=True)
_CONVERSE_MODELS = ("anthropic.claude-sonnet-4-6", "mistral.mistral-large-3")  # They differ the most.
_COST_TOLERANCE = 0.001
# These change a few bytes of a history, so the recorded usage still tests the bound.
_SMALL_MENDS = {
    "messages.tool_calls.id",
    "messages.tool_use.id",
    "messages.order",
    "messages.placeholder",
    "contents.placeholder",
}
_CAP_FIELDS = {"max_tokens", "max_completion_tokens", "max_output_tokens", "maxTokens", "maxOutputTokens"}


class Check(StrEnum):
    SERVED = "request served"
    CARRIED = "request translated"
    ANSWER = "answer recognised"
    USAGE = "usage read"
    TRANSLATION = "answer translated"
    CHEAP = "input within cheap"
    INPUT = "input within tight"
    OUTPUT = "output within hold"
    HOLD = "cost within hold"
    COST = "cost as reported"
    ERROR = "error classified"
    LOOP = "no false loop"


class Verdict(Enum):
    PASSED = auto()
    FAULT = auto()
    SKIPPED = auto()


class Finding(NamedTuple):
    check: Check
    verdict: Verdict
    detail: str = ""
    """What is wrong, or why the check was skipped."""


class Ratios(NamedTuple):
    """Each input bound, divided by the input that was billed."""

    kind: str
    cheap: float
    tight: float


def _judged(check: Check, is_right: bool, otherwise: str) -> Finding:
    return Finding(check, Verdict.PASSED) if is_right else Finding(check, Verdict.FAULT, otherwise)


def _skipped(why: str, *checks: Check) -> list[Finding]:
    return [Finding(check, Verdict.SKIPPED, why) for check in checks]


class Replay:
    """One recording. `hints` is what the gateway has learnt from the conversation's earlier calls.

    `count` is the recording just before it, if that is a count of tokens.
    """

    def __init__(self, recording: Recording, protocol: str, hints: Hints, count: Recording | None) -> None:
        self._count = count
        self.recording = recording
        self.reported = reported(recording)
        self.target, self._has_real_price = target_for(recording, protocol)
        self.call: Call | None = None
        self.bound_ratios: Ratios | None = None
        self._cheap_bound = 0
        self._request: Request | None = None
        self._protocol, self._hints = PROTOCOLS[protocol], hints
        self._now = self.reported.date or time.time()

    def findings(self) -> Iterator[Finding]:
        yield self._serve()
        yield from self._carried()
        recording = self.recording
        if recording.status >= 300:
            body = recording.body.encode()
            failure = classify(self.target.endpoint, recording.status, recording.headers, body, self._now)
            yield self._error(failure, recording.body)
            return
        reader = self.call.reader() if self.call else self._reader_for(None)
        self._read(reader)
        yield self._answer(reader)
        if self.reported.error and reader.failure:
            yield self._error(reader.failure, json.dumps(self.reported.error))
        if not self.reported.is_whole:
            return
        yield self._usage(reader.usage)
        yield from (self._translation(reader, protocol) for protocol in self._other_protocols())
        if reader.usage:
            yield from self._money(reader.usage)
        if self.call:
            self.call.remember(reader)

    def _serve(self) -> Finding:
        if not isinstance(self.recording.request, dict):
            return Finding(Check.SERVED, Verdict.SKIPPED, "only the answer was recorded")
        try:
            body = json.dumps(self.recording.clients_request).encode()
            self._request = read_request(self._protocol, body)
            self.call = self._prepare(self._request)
            self._cheap_bound = self._cheap_bound_of(self._request) or self.call.input_bound
            tight.tighten(self.call, self._count)
        except (BadRequest, Unfit) as refusal:
            if self.recording.status >= 300:
                return Finding(Check.SERVED, Verdict.SKIPPED, "the provider refused it too")
            return Finding(Check.SERVED, Verdict.FAULT, str(refusal))
        self.call.encode(self._request.cap or 1024)
        return Finding(Check.SERVED, Verdict.PASSED)

    def _prepare(self, request: Request) -> Call:
        return prepare(request, self.target, self.recording.request_headers, self._hints, 1, 1, self._now)

    def _cheap_bound_of(self, request: Request) -> int | None:
        """The bound with no count to go by. None if only a remembered count bounds the request."""
        hints = copy.copy(self._hints)
        hints.counts = Recent(1)
        try:
            return prepare(
                request, self.target, self.recording.request_headers, hints, 1, 1, self._now
            ).input_bound
        except Unfit:
            return None

    def _reader_for(self, client_protocol: str | None) -> Reader:
        translation = None
        if client_protocol:
            greeting = translations.GREETINGS[client_protocol]
            translation = translate(greeting, client_protocol, self._protocol.name, Rules(), {})[1]
        return Reader(self.target.endpoint, self._protocol, translation, hide_usage=False)

    def _read(self, reader: Reader) -> bytes:
        """What the client gets."""
        body = self.recording.binary or self.recording.body.encode(errors="surrogatepass")
        if not self.recording.is_stream:
            return reader.whole(body)
        pieces = (body[start : start + _PIECE_BYTES] for start in range(0, len(body), _PIECE_BYTES))
        return b"".join(map(reader.feed, pieces)) + reader.close()

    def _other_protocols(self) -> list[str]:
        known = translations.GREETINGS
        return [name for name in known if name != self._protocol.name] if self._protocol.generates else []

    def _carried(self) -> Iterator[Finding]:
        if self._request is None or self.recording.status >= 300 or self._protocol.name not in CLIENTS:
            return
        yield from (self._carried_to_converse(self._request, model) for model in _CONVERSE_MODELS)
        for protocol in self._other_protocols():
            try:
                body, _ = translate(self._request.payload.body, self._protocol.name, protocol, _TAKES_ALL, {})
                translations.check_request(protocol, json.loads(orjson.dumps(body)))
            except Untranslatable as refusal:
                yield Finding(Check.CARRIED, Verdict.FAULT, f"to {protocol} it is refused: {refusal}")
            except ValueError as error:
                yield Finding(Check.CARRIED, Verdict.FAULT, f"to {protocol}: {error}"[:_DETAIL_CHARS])
            else:
                yield Finding(Check.CARRIED, Verdict.PASSED)

    def _carried_to_converse(self, request: Request, model: str) -> Finding:
        rules = rules_for("converse", "recorded", "bedrock", "", (model,))
        try:
            body, _ = translate(request.payload.body, self._protocol.name, "converse", rules, {})
            PROTOCOLS["converse"].put_options(body, Options(model, False, 1024), "maxTokens")
            bedrock.check_converse(json.loads(orjson.dumps(body)))
        except Untranslatable as refusal:
            return Finding(Check.CARRIED, Verdict.FAULT, f"to converse it is refused: {refusal}")
        except ValueError as error:
            return Finding(Check.CARRIED, Verdict.FAULT, f"to converse: {error}"[:_DETAIL_CHARS])
        return Finding(Check.CARRIED, Verdict.PASSED)

    def _answer(self, reader: Reader) -> Finding:
        def state(is_whole: bool, is_cut: bool) -> str:
            return "broken" if not is_whole else "cut at its cap" if is_cut else "whole"

        ours, theirs = (
            state(reader.finished, reader.truncated),
            state(self.reported.is_whole, self.reported.is_cut),
        )
        why = f": {reader.failure.message}" if reader.failure else ""
        return _judged(Check.ANSWER, ours == theirs, f"it is {theirs}, and was read as {ours}{why}")

    def _usage(self, usage: Usage | None) -> Finding:
        theirs = (self.reported.input_tokens, self.reported.output_tokens)
        if not any(theirs):
            return Finding(Check.USAGE, Verdict.SKIPPED, "the answer reports no usage")
        ours = usage and usage[:2]
        return _judged(
            Check.USAGE, ours == theirs, f"tokens in and out are {theirs}, and were read as {ours}"
        )

    def _translation(self, untranslated: Reader, protocol: str) -> Finding:
        request = self.recording.request
        if field(request, "functions") or field(request, "n") not in (None, 1):
            why = "it answers `functions` or `n`, which no translation sends"
            return Finding(Check.TRANSLATION, Verdict.SKIPPED, why)
        reader = self._reader_for(protocol)
        answer = self._read(reader)
        if not reader.finished or reader.usage != untranslated.usage:
            why = reader.failure.message if reader.failure else "its usage changed"
            return Finding(Check.TRANSLATION, Verdict.FAULT, f"to {protocol}: {why}")
        try:
            ours = translations.received(protocol, answer, is_stream=self.recording.is_stream)
        except (ValueError, RuntimeError, LookupError) as error:
            return Finding(Check.TRANSLATION, Verdict.FAULT, f"to {protocol}: {error!r}"[:_DETAIL_CHARS])
        tokens = (self.reported.input_tokens, self.reported.output_tokens)
        theirs = translations.Received(translations.recorded_gist(self.recording), tokens)
        difference = f"to {protocol}: {str(theirs)[-_DETAIL_CHARS:]} became {str(ours)[-_DETAIL_CHARS:]}"
        return _judged(Check.TRANSLATION, ours == theirs, difference)

    def _error(self, failure: Failure, text: str) -> Finding:
        ours = Blame.FIT if failure.unfit else Blame.CALLER if failure.callers_fault else Blame.RUNG
        theirs, billed = expected.blame(self.recording, text), expected.may_be_billed(self.recording)
        if ours != theirs:
            return Finding(Check.ERROR, Verdict.FAULT, f"{theirs}, but {failure.reason} says that {ours}")
        wrong_bill = f"{failure.reason} is taken as {'free' if failure.free else 'billed'}"
        return _judged(Check.ERROR, billed in (None, not failure.free), wrong_bill)

    def _money(self, usage: Usage) -> Iterator[Finding]:
        call, request = self.call, self._request
        bounds = (Check.CHEAP, Check.INPUT, Check.OUTPUT, Check.HOLD)
        if call is None or request is None:
            yield from _skipped("the request was refused, or not recorded", *bounds)
        elif set(call.dropped) - _CAP_FIELDS - _SMALL_MENDS:
            yield from _skipped("the gateway would have sent a different request", *bounds)
        else:
            yield from self._bounds(call, request, usage)
        yield self._cost(usage)

    def _bounds(self, call: Call, request: Request, usage: Usage) -> Iterator[Finding]:
        tokens_in, tokens_out = self.reported.input_tokens, self.reported.output_tokens
        survey, cheap = call.payload.survey, self._cheap_bound
        if tokens_in:
            kind = "files" if survey.unsized else "images" if survey.images else "text"
            kind = "a count" if self._count else kind
            self.bound_ratios = Ratios(kind, cheap / tokens_in, call.input_bound / tokens_in)
        yield _judged(Check.CHEAP, tokens_in <= cheap, f"{tokens_in} tokens, bound {cheap}")
        yield _judged(
            Check.INPUT, tokens_in <= call.input_bound, f"{tokens_in} tokens, bound {call.input_bound}"
        )
        # Where the request had no cap, the hold is that of the lowest cap which allows this answer.
        cap = request.cap if request.cap is not None else tokens_out
        ask = call.ask(cap)
        if ask.cap < min(cap, tokens_out):
            yield from _skipped("the gateway would have sent a lower cap", Check.OUTPUT, Check.HOLD)
            return
        room = ask.fixed.tokens + ask.cap * ask.each.tokens - call.input_bound
        if request.cap is None:
            yield from _skipped("the request has no cap", Check.OUTPUT)
        else:
            yield _judged(Check.OUTPUT, tokens_out <= room, f"{tokens_out} tokens, cap {cap}, held {room}")
        if self._has_real_price:
            held = (ask.fixed.pico + ask.cap * ask.each.pico) / PICO_PER_USD
            billed = max(call.cost(usage) / PICO_PER_USD, self.reported.usd or 0)
            yield _judged(Check.HOLD, billed <= held, f"billed ${billed:.6f}, held ${held:.6f}")
        else:
            yield from _skipped("the model has no price, so a ladder must state one", Check.HOLD)

    def _cost(self, usage: Usage) -> Finding:
        theirs = self.reported.usd
        if theirs is None:
            return Finding(Check.COST, Verdict.SKIPPED, "the provider reports no cost")
        if not self._has_real_price:
            return Finding(Check.COST, Verdict.SKIPPED, "the model has no price, so a ladder must state one")
        call = self.call or self._prepare(
            read_request(self._protocol, self._protocol.prompt("role", "Hello", 1024))
        )
        ours = call.cost(usage) / PICO_PER_USD
        side = "low" if ours < theirs else "high"
        is_right = abs(ours - theirs) <= theirs * _COST_TOLERANCE
        return _judged(Check.COST, is_right, f"too {side}: charged ${ours:.8f}, reported ${theirs:.8f}")
