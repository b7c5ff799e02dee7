"""Tells a version of a run in which only the spend has moved, so that the operator can skip its pass."""

import orjson

from boundedrun.api.fields import Json
from boundedrun.api.run import BoundedRun
from boundedrun.api.start import Stage
from boundedrun.core.budget import exhaustion

_OF_STATUS = ("spent", "columns", "todos")
_OF_PROVENANCE = ("models", "spending", "tools", "cachedCalls", "lowerRungCalls")


def fingerprint(raw: Json) -> int:
    """A hash of all that a pass reads, apart from what a served call changes."""
    status = _without(raw.get("status", {}), _OF_STATUS)
    stored, start = status.get("ledger", {}), status.get("start", {})
    status["provenance"] = _without(status.get("provenance", {}), _OF_PROVENANCE)
    grants = [(grant["id"], grant.get("waiting")) for grant in stored.get("grants", [])]
    status["ledger"] = stored | {"grants": grants}
    status["start"] = start | {
        "lastCalls": [_without(each, ("servedAt",)) for each in start.get("lastCalls", [])]
    }
    return hash(orjson.dumps([_without(raw["metadata"], ("resourceVersion", "managedFields")), status]))


def is_far_from_its_limits(run: BoundedRun, now: float) -> bool:
    """Whether the run is at work, and more spend could call for no warning and no stop."""
    start = run.status.start
    is_working = run.status.phase == "Running" and start is not None and start.stage is Stage.RUNNING
    return is_working and exhaustion.near_limit(run, now) is None


def _without(found: Json, keys: tuple[str, ...]) -> Json:
    return {key: value for key, value in found.items() if key not in keys}
