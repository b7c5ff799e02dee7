"""What an agent's next request will have in common with its last, and so need not be worked out again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from boundedrun.providers.bounds.survey import Survey
from boundedrun.providers.jsonio import prefixes
from boundedrun.providers.jsonio.lenient import Json
from boundedrun.providers.jsonio.prefixes import Prefixes
from boundedrun.providers.jsonio.weight import WEIGHTLESS, Weight
from boundedrun.providers.protocols import Protocol

_LEAST_BYTES = 16 * 1024
"""A smaller request is parsed sooner than it is compared."""


@dataclass(eq=False, slots=True)
class Beginning:
    """The first items of a conversation, and the tools and system prompt that went with them."""

    protocol: Protocol
    prefixes: Prefixes
    _survey: Survey
    _surveyed: int = 0
    weight: Weight = WEIGHTLESS
    """Of as much of `text` as has been weighed."""

    @property
    def text(self) -> bytes:
        """The first items of the conversation, as the client wrote them."""
        return self.prefixes[self.protocol.conversation].text

    def survey(self) -> tuple[Survey, int]:
        """A survey to go on with, and the number of items that it covers."""
        items = self.prefixes[self.protocol.conversation].items
        if self._surveyed < len(items):
            survey = self._survey.copy()
            survey.walk(items[self._surveyed :])
            self._survey, self._surveyed = survey, len(items)
        return self._survey.copy(), self._surveyed

    def lengthened(self, longer: Prefixes) -> "Beginning":
        return Beginning(self.protocol, longer, self._survey, self._surveyed, self.weight)


class Head(NamedTuple):
    """A head start for a `Payload`. It holds for each field that is still as the client sent it."""

    values: Json
    written: dict[str, bytes]
    beginning: Beginning | None
    earlier: Beginning | None
    """The one that `beginning` goes on from."""

    def has(self, field: str, value: Any) -> bool:
        """It is quick, because lists compare their items by identity first."""
        return field in self.values and bool(self.values[field] == value)


def match(protocol: Protocol, raw: bytes, known: Sequence[Beginning]) -> tuple[Beginning | None, int]:
    """The longest beginning that this request seems to go on from, and where its text is in `raw`."""
    if len(raw) < _LEAST_BYTES:
        return None, 0
    start = prefixes.opening(raw, protocol.conversation)
    matches = [each for each in known if each.protocol is protocol and raw.startswith(each.text, start)]
    return max(matches, key=lambda each: len(each.text), default=None), start


def read(protocol: Protocol, raw: bytes, known: Sequence[Beginning]) -> tuple[Json, Head] | None:
    """None if the body is to be read in the ordinary way."""
    if len(raw) < _LEAST_BYTES:
        return None
    field, (earlier, _) = protocol.conversation, match(protocol, raw, known)
    if (
        reading := prefixes.read(raw, field, protocol.bulk_fields, earlier.prefixes if earlier else {})
    ) is None:
        return None
    beginning = None
    if earlier:
        beginning = earlier.lengthened(reading.prefixes)
    elif field in reading.prefixes:
        beginning = Beginning(protocol, reading.prefixes, protocol.survey())
    values = {key: reading.body[key] for key in reading.written}
    return reading.body, Head(values, reading.written, beginning, earlier)
