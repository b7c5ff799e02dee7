"""Posts Events. Each has a name made from what it says, so posting one twice does no harm."""

import hashlib

from boundedrun.api.fields import API_VERSION, Json, Metadata, show_time
from boundedrun.api.units import clip
from boundedrun.core.run.due_events import Event
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ApiError
from boundedrun.kube.resources import EVENTS


class EventRecorder:
    """Posts the Events of one object."""

    def __init__(self, kube: Kube, kind: str) -> None:
        self._kube, self._kind = kube, kind
        self._posted: set[str] = set()

    async def post(self, about: Metadata, events: list[Event]) -> None:
        due = {_name(about, event): event for event in events}
        self._posted &= due.keys()
        for name in [name for name in due if name not in self._posted]:
            try:
                await self._kube.create(EVENTS, _manifest(self._kind, about, name, due[name]))
            except ApiError as error:
                if error.transient:  # Otherwise it exists already, or its namespace is being deleted.
                    raise
            self._posted.add(name)


def _name(about: Metadata, event: Event) -> str:
    identity = f"{about.uid}/{event.reason}/{show_time(event.at)}"
    return f"{about.name[:200].rstrip('-.')}.{hashlib.sha256(identity.encode()).hexdigest()[:16]}"


def _manifest(kind: str, about: Metadata, name: str, event: Event) -> Json:
    subject = {"apiVersion": API_VERSION, "kind": kind, "name": about.name, "uid": about.uid}
    return {
        "metadata": {"name": name, "namespace": about.namespace or "default"},
        "involvedObject": subject | {"namespace": about.namespace},
        "type": "Warning" if event.is_warning else "Normal",
        "reason": event.reason,
        "message": clip(event.message, 1024),
        "source": {"component": "boundedrun"},
        "firstTimestamp": show_time(event.at),
        "lastTimestamp": show_time(event.at),
        "count": 1,
    }
