"""A run is one object in etcd, which takes 1.5 MiB. Past that no status can be written, and the run is stuck.

The schema bounds most fields, but cannot bound a pod template, nor the sum of them all. So the spec and what
the agent writes each have a limit here, and the rest is kept for the operator and the gateways.
"""

import orjson

from boundedrun.api.reasons import Exhaustion
from boundedrun.api.run import BoundedRun
from boundedrun.api.start import Limit

MAX_SPEC_BYTES = 1024 * 1024
MAX_RUN_BYTES = MAX_SPEC_BYTES + 256 * 1024


def stored_bytes(value: object) -> int:
    """The API server stores JSON, and writes each `<`, `>` and `&` in it as a six-byte escape."""
    text = orjson.dumps(value)
    return len(text) + 5 * (text.count(b"<") + text.count(b">") + text.count(b"&"))


def too_large_to_start(run: BoundedRun, now: float) -> Limit | None:
    size = stored_bytes([run.metadata.to_json(), run.spec.to_json()])
    if size <= MAX_SPEC_BYTES:
        return None
    message = (
        f"the run's metadata and spec take {size // 1024:,} KiB, and must fit in "
        f"{MAX_SPEC_BYTES // 1024:,} KiB to leave room for its status; move large text to a ConfigMap"
    )
    return Limit(reason=Exhaustion.START_FAILED, message=message, at=now)
