"""The ceilings that `run` derives from the cost, and how they follow it when `extend` adds to it."""

import json
from collections.abc import Mapping

from boundedrun.api import units
from boundedrun.api.batch import BoundedBatch
from boundedrun.api.fields import GROUP
from boundedrun.api.run import BoundedRun

ANNOTATION = f"{GROUP}/derived"
"""The derived ceilings and their values. One whose value has since been edited is no longer derived."""

# A dollar buys this many tokens at $0.001 a million, which is below every listed price, cached input
# included. So on a paid model it is always the dollars that run out.
_TOKENS_PER_USD = 1_000_000_000
_FEWEST_MILLIONS, _MOST_MILLIONS = 1, 999_999_999
_MINUTES_PER_USD, _FEWEST_MINUTES, _MOST_MINUTES = 12, 30, 24 * 60


def from_cost(pico_usd: int) -> dict[str, int]:
    millions = -(-pico_usd * _TOKENS_PER_USD // (units.PICO_PER_USD * 10**6))
    minutes = round(units.to_usd(pico_usd) * _MINUTES_PER_USD)
    return {
        "tokens": min(max(millions, _FEWEST_MILLIONS), _MOST_MILLIONS) * 10**6,
        "wallTime": min(max(minutes, _FEWEST_MINUTES), _MOST_MINUTES) * 60_000,
    }


def record(derived: Mapping[str, int]) -> str | None:
    """The annotation's value. None, which a patch takes as a removal, if nothing is derived."""
    values = {field: units.written(field, limit) for field, limit in derived.items()}
    return json.dumps(values) if values else None


def following(
    subject: BoundedRun | BoundedBatch, limits: Mapping[str, int], pico_usd: int, annotation: str = ANNOTATION
) -> dict[str, int]:
    """What the ceilings that are still derived become at this cost. None of them falls."""
    try:
        recorded = dict(json.loads(subject.metadata.annotations.get(annotation, "{}")))
    except (TypeError, ValueError):
        return {}
    return {
        field: max(limit, limits[field])
        for field, limit in from_cost(pico_usd).items()
        if field in limits and recorded.get(field) == units.written(field, limits[field])
    }
