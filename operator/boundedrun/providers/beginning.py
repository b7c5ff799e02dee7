"""What an agent's next request will have in common with its last, and so need not be worked out again."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from boundedrun.providers.bounds.survey import Survey
from boundedrun.providers.jsonio import prefixes
from boundedrun.providers.jsonio.lenient import Json
from boundedrun.providers.jsonio.prefixes import Prefixes
from boundedrun.providers.jsonio.weight import WEIGHTLESS, Weight
from boundedrun.providers.protocols import Protocol
from boundedrun.providers.translate.review import Review

_LEAST_BYTES = 16 * 1024
"""A smaller request is parsed sooner than it is compared."""


class Beginning:
    """The first items of a conversation, and the tools and system prompt that went with them."""

    __slots__ = ("_survey", "_surveyed", "prefixes", "protocol", "review", "text", "weight")

    def __init__(self, protocol: Protocol, prefixes: Prefixes, earlier: "Beginning | None") -> None:
        """It takes over what has been worked out for the `earlier` one, which it goes on from."""
        self.protocol, self.prefixes = protocol, prefixes
        conversation = prefixes[protocol.conversation]
        self.text = conversation.text
        """The first items of the conversation, as the client wrote them."""
        self.weight: Weight = earlier.weight if earlier else WEIGHTLESS
        """Of as much of `text` as has been weighed."""
        self.review: Review = (earlier.review if earlier else Review()).lengthened(len(conversation.items))
        self._survey: Survey = earlier._survey if earlier else protocol.survey()
        self._surveyed: int = earlier._surveyed if earlier else 0

    def survey(self) -> tuple[Survey, int]:
        """A survey to go on with, and the number of items that it covers."""
        items = self.prefixes[self.protocol.conversation].items
        if self._surveyed < len(items):
            survey = self._survey.copy()
            survey.walk(items[self._surveyed :])
            self._survey, self._surveyed = survey, len(items)
        return self._survey.copy(), self._surveyed


class Head(NamedTuple):
    """A head start for a `Payload`. It holds for each field that is still as the client sent it."""

    values: Json
    written: dict[str, bytes]
    beginning: Beginning | None

    def has(self, field: str, value: Any) -> bool:
        """It is quick, because lists compare their items by identity first."""
        return field in self.values and bool(self.values[field] == value)


def match(protocol: Protocol, raw: bytes, known: Sequence[Beginning]) -> tuple[Beginning | None, int]:
    """The longest beginning that this request seems to go on from, and where its text is in `raw`."""
    if len(raw) < _LEAST_BYTES:
        return None, 0
    start, longest = prefixes.opening(raw, protocol.conversation), None
    for each in known:
        is_longer = longest is None or len(each.text) > len(longest.text)
        if is_longer and each.protocol is protocol and raw.startswith(each.text, start):
            longest = each
    return longest, start


def read(protocol: Protocol, raw: bytes, earlier: Beginning | None) -> tuple[Json, Head] | None:
    """`earlier` is what `match` found. None if the body is to be read in the ordinary way."""
    if len(raw) < _LEAST_BYTES:
        return None
    field, known = protocol.conversation, earlier.prefixes if earlier else {}
    if (reading := prefixes.read(raw, field, protocol.bulk_fields, known)) is None:
        return None
    beginning = Beginning(protocol, reading.prefixes, earlier) if field in reading.prefixes else None
    values = {key: reading.body[key] for key in reading.written}
    return reading.body, Head(values, reading.written, beginning)
