"""Lets a client of one protocol use a rung of another, through one neutral request and one neutral answer.

    client's request --read_request--> Conversation --write_request--> provider's request
    client's answer <--AnswerWriter-- Events, Answer <--Draft <--AnswerReader-- provider's answer

To add a protocol, make a package like `chat`, and register its sides (see `sides`) in CLIENTS and PROVIDERS.

A client side reads a request into a `Conversation` through a `Transcript`, which puts any history in order,
and its `Toolbox`, which turns any tool into a plain function. It refuses, by name, what the answer would be
worthless without, and notes anything else that it leaves out in `dropped`.

A provider side writes a `Conversation` under the rung's `Rules`. What it writes for one round may depend only
on the rounds before it, so that the prompt's prefix stays the same from turn to turn. It reads the answer,
whole or event by event, into a `Draft`, which checks the tool calls and makes the neutral events.

Opaque state belongs to a turn. The provider side gives `Draft.keep` flat objects of text, in any layout that
it likes: a signature and the number of the call that it sits on, say, or a block of redacted reasoning. The
client side puts the resulting seals where its clients echo them, and hands them to `Transcript.reasoning`
when they come back. `seals.opened(round.seals, rules.maker)` then gives the same objects to the same rung,
and nothing to any other. A call needs no id on either side.
"""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass

import orjson

from boundedrun.providers.jsonio.lenient import without
from boundedrun.providers.translate import chat, converse, gemini, messages, responses, seals
from boundedrun.providers.translate.draft import Draft
from boundedrun.providers.translate.neutral import Conversation, Feature
from boundedrun.providers.translate.rejection import read_rejection
from boundedrun.providers.translate.review import Review
from boundedrun.providers.translate.rules import Rules
from boundedrun.providers.translate.shape import BadAnswer, Json, Untranslatable, WrongShape, maybe, no_form
from boundedrun.providers.translate.sides import AnswerReader, AnswerWriter, ClientSide, ProviderSide
from boundedrun.providers.translate.stops import check_sequences
from boundedrun.providers.translate.toolbox import Toolbox

__all__ = ["BadAnswer", "Rules", "StreamTranslator", "Translation", "Untranslatable", "translate"]

CLIENTS: dict[str, ClientSide] = {
    "chat": chat.CLIENT,
    "gemini": gemini.CLIENT,
    "messages": messages.CLIENT,
    "responses": responses.CLIENT,
}
PROVIDERS: dict[str, ProviderSide] = {
    "chat": chat.PROVIDER,
    "converse": converse.PROVIDER,
    "gemini": gemini.PROVIDER,
    "messages": messages.PROVIDER,
    "responses": responses.PROVIDER,
}

_MAX_DROPPED = 32
# Agents hang up on a silent stream, and the model may reason or write one tool call for minutes.
_EVENTS_PER_KEEPALIVE = 32


class StreamTranslator:
    """Turns a provider's stream into the client's. It writes nothing until the model does."""

    def __init__(self, reader: AnswerReader, writer: AnswerWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._opened = False
        self._silent_events = 0

    def feed(self, *events: Json) -> bytes:
        """The client's events for some of the provider's, maybe none. Raises BadAnswer."""
        try:
            self._reader.events(list(map(_object, events)))
        except WrongShape as error:
            raise _malformed(error) from error
        self._silent_events += len(events)
        if not self._reader.draft.events and self._silent_events < _EVENTS_PER_KEEPALIVE:
            return b""
        self._silent_events = 0
        return self._opening() + (self._news() or self._writer.keepalive())

    def finish(self) -> bytes:
        """The closing events, once the provider's stream has ended cleanly. Raises BadAnswer."""
        try:
            self._reader.end()
            answer = self._reader.draft.finish()
        except WrongShape as error:
            raise _malformed(error) from error
        return self._opening() + self._news() + self._writer.closing(answer)

    def _opening(self) -> bytes:
        opened, self._opened = self._opened, True
        return b"" if opened else self._writer.opening()

    def _news(self) -> bytes:
        events = self._reader.draft.events
        written = b"".join(map(self._writer.event, events))
        events.clear()
        return written


@dataclass(frozen=True)
class Translation:
    """The way back for the answer to a translated request. It does not hold the conversation."""

    dropped: tuple[str, ...]
    _client: ClientSide
    _provider: ProviderSide
    _settings: Json
    _headers: Mapping[str, str]
    _toolbox: Toolbox
    _maker: str
    _nonce: str
    _shows_reasoning: bool
    _stop_at: list[str]

    def reply(self, reply: Json) -> Json:
        """The whole answer in the client's protocol. Raises BadAnswer."""
        reader, writer = self._ends()
        try:
            reader.whole(_object(reply))
            reader.end()
            return writer.whole(reader.draft.finish())
        except WrongShape as error:
            raise _malformed(error) from error

    def stream(self) -> StreamTranslator:
        return StreamTranslator(*self._ends())

    def error(self, status: int, body: bytes) -> bytes:
        """The rung's rejection, with its message, in the client's protocol."""
        return orjson.dumps(self._client.write_error(read_rejection(status, body)))

    def _ends(self) -> tuple[AnswerReader, AnswerWriter]:
        draft = Draft(
            self._toolbox,
            self._maker,
            self._nonce,
            shows_reasoning=self._shows_reasoning,
            stop_at=self._stop_at,
        )
        writer = self._client.writer(self._settings, self._headers, draft)
        draft.seals_reasoning = writer.seals_reasoning
        return self._provider.reader(draft), writer


def translate(
    body: Json, client: str, provider: str, rules: Rules, headers: Mapping[str, str]
) -> tuple[Json, Translation]:
    """A confined request in the provider's protocol, without model, output cap or stream options.

    It shares texts and schemas with `body`: change only its top level. Raises Untranslatable.
    """
    if client not in CLIENTS or provider not in PROVIDERS:
        raise no_form("the protocol", client)
    source, sink = CLIENTS[client], PROVIDERS[provider]
    lost: set[Feature] = set()
    try:
        conversation = source.read_request(_object(body))
        maybe(body, "model", str)
        _check_tool_choice(conversation)
        written = sink.write_request(conversation, rules, lost)
    except WrongShape as error:
        raise Untranslatable(f"the request is malformed: {error}") from error
    stop_at = [] if sink.takes_stop_sequences else conversation.stop
    check_sequences(stop_at)
    if any(seals.is_foreign(seal, rules.maker) for each in conversation.rounds for seal in each.seals):
        lost.add("history")
    dropped = conversation.dropped.union(*(conversation.spellings.get(each, ()) for each in lost))
    return written, Translation(
        tuple(sorted(dropped)[:_MAX_DROPPED]),
        source,
        sink,
        without(body, *source.conversation_fields),
        headers,
        conversation.toolbox,
        rules.maker,
        secrets.token_hex(12),
        conversation.shows_reasoning,
        stop_at,
    )


def mend_history(
    body: Json, protocol: str, rules: Rules, review: Review | None = None
) -> tuple[Json, list[str]]:
    """A request that passes through, as the rung takes it, and the names of what changed."""
    changed: set[str] = set()
    if protocol in PROVIDERS:
        body = PROVIDERS[protocol].mend_history(body, rules, changed, review or Review())
    return body, sorted(changed)


def _check_tool_choice(conversation: Conversation) -> None:
    if conversation.tool_choice == "required" and not conversation.toolbox.functions():
        raise Untranslatable("the request requires a tool call, and offers no tool")


def _object(value: object) -> Json:
    if not isinstance(value, dict):
        raise WrongShape("it must be a JSON object")
    return value


def _malformed(error: WrongShape) -> BadAnswer:
    return BadAnswer(f"the answer is malformed: {error}")
