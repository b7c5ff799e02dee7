"""What one replica has learnt from one run's calls. It saves money and retries, and is safe to forget."""

import secrets
from dataclasses import dataclass, field
from typing import NamedTuple

from boundedrun.providers.backends.targets import Target
from boundedrun.providers.bounds.documents import DocumentSize
from boundedrun.providers.caching.planner import Planner
from boundedrun.providers.recent import Recent


class Stored(NamedTuple):
    """Something that a provider keeps, and that a later request can name instead of sending."""

    provider: str
    identity: str
    tokens: int


@dataclass
class LearntLimits:
    """What a rung's rejections have shown that it does not take."""

    repairs: set[str] = field(default_factory=set)
    rules: set[str] = field(default_factory=set)
    """What it demands of a history, as `translate.rules.lessons_in` names it."""
    foreign_signatures: set[int] = field(default_factory=set)
    output_limit: int | None = None
    cap_field: str | None = None
    rejects_caching: bool = False
    planner: Planner = field(default_factory=Planner)
    """What it has been sent, and what of that is in its prompt cache."""


class Hints:
    def __init__(self) -> None:
        self.seed = secrets.randbits(64)
        self.counts: Recent[int, int] = Recent(256)
        """The provider's count of each recent conversation, by its fingerprint."""
        self.stored: Recent[int, Stored] = Recent(1024)
        """The key is a hash, because a provider's ids can be of any length."""
        self.cache_keys: Recent[int, str] = Recent(256)
        """The prompt cache key that each stored answer was made under, by the hash of its id."""
        self.documents: Recent[int, DocumentSize | None] = Recent(64)
        """The size of each recent PDF by its hash, or None if it could not be read."""
        self.paused_seconds = 0.0
        """How long the current start has waited for extensions."""
        self._limits: Recent[tuple[str, str], LearntLimits] = Recent(64)

    def limits_of(self, target: Target) -> LearntLimits:
        key = (target.endpoint.base_url, target.model)
        if key not in self._limits:
            self._limits.put(key, LearntLimits())
        return self._limits[key]
