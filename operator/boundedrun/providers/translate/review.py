"""Spares a mender the first items of a history, if it found nothing to mend in them on an earlier turn."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple


class Sound(NamedTuple):
    """So many items need no mending."""

    length: int = 0
    terms: object = None
    """All that the mender went by, apart from the items."""
    call_ids: frozenset[str] = frozenset()


_NONE_YET = Sound()


@dataclass(slots=True)
class Review:
    shared: int = 0
    """The number of items that are the same in every history that this review is given."""
    sound: Sound = _NONE_YET

    def lengthened(self, shared: int) -> "Review":
        """For histories that go on from this one's shared items, and share more."""
        return Review(shared, self.sound)

    def sound_under(self, terms: object) -> Sound:
        return self.sound if self.sound.terms == terms else _NONE_YET

    def split(
        self, items: list[Any], terms: object, call_ids: set[str], changed: set[str]
    ) -> tuple[list[Any], Iterator[Any]]:
        """The sound items, and the rest. The mender keeps both sets up to date as it goes through those."""
        sound = self.sound_under(terms)
        call_ids |= sound.call_ids

        def rest() -> Iterator[Any]:
            yield from items[sound.length : self.shared]
            if sound.length < self.shared and not changed:
                self.sound = Sound(self.shared, terms, frozenset(call_ids))
            yield from items[self.shared :]

        return items[: sound.length], rest()
