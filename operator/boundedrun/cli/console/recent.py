"""Answers that a page would like to have, and must not wait long for."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

from cachetools import LRUCache

from boundedrun.cli.errors import Failure

T = TypeVar("T")

_MOST_KEPT = 128


@dataclass
class _Question:
    asking: threading.Thread | None = None
    asked_at: float = 0
    answer: Any = None

    def put(self, ask: Callable[[], object]) -> None:
        try:
            self.answer = ask()
        except Failure as error:
            self.answer = error


class Recent:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._questions: LRUCache[Hashable, _Question] = LRUCache(_MOST_KEPT)

    def answer(
        self, key: Hashable, ask: Callable[[], T], *, every: float, patience: float
    ) -> T | Failure | None:
        """The latest answer, or None before the first. One that comes late is there for the next refresh."""
        with self._lock:
            question, now = self._questions.setdefault(key, _Question()), time.monotonic()
            if question.asking is None or (
                now - question.asked_at > every and not question.asking.is_alive()
            ):
                question.asking = threading.Thread(target=question.put, args=[ask], daemon=True)
                question.asked_at = now
                question.asking.start()
            asking = question.asking
        asking.join(max(question.asked_at + patience - now, 0))
        latest: T | Failure | None = question.answer
        return latest
