"""The runs and batches that wait for one account, oldest first."""

import heapq
from typing import NamedTuple


class Place(NamedTuple):
    """All of it can be read from the holder, so that the order survives a restart."""

    created_at: float
    queued_at: float
    """Kubernetes gives creation times in whole seconds, so this breaks their ties."""
    name: str
    uid: str


class Line:
    """Joining, leaving and finding the first never walk the line."""

    def __init__(self) -> None:
        self._places: dict[str, Place] = {}
        self._heap: list[Place] = []

    def __len__(self) -> int:
        return len(self._places)

    @property
    def first(self) -> Place | None:
        while self._heap and self._places.get(self._heap[0].uid) is not self._heap[0]:
            heapq.heappop(self._heap)
        return self._heap[0] if self._heap else None

    def is_next(self, place: Place) -> bool:
        first = self.first
        return first is None or self._places.get(place.uid, place) <= first

    def join(self, place: Place) -> None:
        """One that is in the line keeps its place."""
        if place.uid not in self._places:
            self._places[place.uid] = place
            heapq.heappush(self._heap, place)

    def leave(self, uid: str) -> None:
        self._places.pop(uid, None)
        if len(self._heap) > 2 * len(self._places):  # Places that were left are otherwise dropped lazily.
            self._heap = sorted(self._places.values())
