"""Logs each change of phase, so that the operator's log alone tells what became of a run or a batch."""

import logging
from typing import Protocol

from boundedrun.api.fields import Metadata

log = logging.getLogger(__name__)


class HasPhase(Protocol):
    reason: str

    @property
    def phase(self) -> str: ...


def note(kind: str, about: Metadata, earlier_phase: str, status: HasPhase) -> None:
    """The message is left out, since it can quote an agent, and the log has other readers than the run."""
    if status.phase != earlier_phase:
        subject = f"{kind} {about.namespace}/{about.name}"
        log.info("%s: %s to %s (%s)", subject, earlier_phase, status.phase, status.reason)
