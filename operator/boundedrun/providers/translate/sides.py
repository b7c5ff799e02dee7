"""What a protocol provides in order to be translated from, and to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from boundedrun.providers.jsonio.lenient import as_text
from boundedrun.providers.translate.draft import Draft
from boundedrun.providers.translate.neutral import Answer, Conversation, Event, Feature
from boundedrun.providers.translate.rejection import Rejection
from boundedrun.providers.translate.review import Review
from boundedrun.providers.translate.rules import Rules
from boundedrun.providers.translate.shape import Json


class AnswerReader(ABC):
    """Reads one answer of a provider into a draft. Its methods raise BadAnswer or WrongShape."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft

    @abstractmethod
    def whole(self, reply: Json) -> None: ...

    @abstractmethod
    def event(self, event: Json) -> None: ...

    def plain_text(self, event: Json) -> str | None:
        """The text of an event that says nothing else, as most do. Reading it here only saves time."""
        return None

    def events(self, events: list[Json]) -> None:
        """Events that arrive together. Their text goes on as one piece."""
        texts: list[str] = []
        for event in events:
            if text := self.plain_text(event):
                texts.append(text)
                continue
            if texts:
                self.say("".join(texts))
                texts.clear()
            self.event(event)
        if texts:
            self.say("".join(texts))

    def say(self, text: str) -> None:
        self.draft.say(text)

    @abstractmethod
    def end(self) -> None:
        """Follows the whole answer or the last event. The draft's `stop` stays None if it was cut off."""


@dataclass
class AnswerWriter(ABC):
    """Writes one answer for a client: either `whole`, or a stream from `opening` to `closing`."""

    request: Json
    """The client's request, without its conversation."""
    headers: Mapping[str, str]
    draft: Draft

    @property
    def model(self) -> str:
        return self.draft.model or as_text(self.request.get("model"))

    def new_id(self, prefix: str, number: int = 0) -> str:
        return f"{prefix}_{self.draft.nonce}{number:03x}"

    @property
    def seals_reasoning(self) -> bool:
        """Whether the client echoes a seal with the reasoning. If not, all state is in `Answer.seal`."""
        return True

    @abstractmethod
    def whole(self, answer: Answer) -> Json: ...

    @abstractmethod
    def opening(self) -> bytes: ...

    @abstractmethod
    def event(self, event: Event) -> bytes: ...

    @abstractmethod
    def keepalive(self) -> bytes: ...

    @abstractmethod
    def closing(self, answer: Answer) -> bytes:
        """What the events did not hold: the refusal, the seal, the calls, the stop and the usage."""


class ClientSide(NamedTuple):
    read_request: Callable[[Json], Conversation]
    """Raises Untranslatable or WrongShape."""
    writer: type[AnswerWriter]
    write_error: Callable[[Rejection], Json]
    conversation_fields: tuple[str, ...]
    """The bulk of a request, which a long stream need not keep."""


class ProviderSide(NamedTuple):
    write_request: Callable[[Conversation, Rules, set[Feature]], Json]
    """Adds to the set what the rung does without. Raises Untranslatable."""
    reader: type[AnswerReader]
    mend_history: Callable[[Json, Rules, set[str], Review], Json]
    """Applies the rules to a request that passes through, and adds to the set the names of what changed.

    It returns the very same object if the request needs nothing, and never changes it. It raises
    Untranslatable if the rung cannot take the request in this protocol.
    """
    takes_stop_sequences: bool = True
    """If not, the draft cuts the answer at the first one."""
