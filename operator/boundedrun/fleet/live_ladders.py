"""The live ladders, as the operator and every gateway see them."""

import logging
from collections.abc import Callable
from functools import cached_property

import stamina
from pydantic import ValidationError

from boundedrun.api.fields import Json
from boundedrun.api.ladder import UPSTREAM, FleetLadder, LabelSelector, SecretKey
from boundedrun.api.ladder_status import LadderStatus
from boundedrun.api.reasons import Admission
from boundedrun.api.run import BoundedRun
from boundedrun.core.routing import gate, independence
from boundedrun.core.routing.gate import NotAdmitted
from boundedrun.fleet import rungs
from boundedrun.fleet.role_names import RungNames
from boundedrun.fleet.rungs import BrokenRung, LiveRung
from boundedrun.kube.client import Kube
from boundedrun.kube.documents import Status, ladder_status
from boundedrun.kube.errors import ApiError
from boundedrun.kube.informer import Informer, is_newer
from boundedrun.kube.resources import LADDERS, NAMESPACES, SECRETS

log = logging.getLogger(__name__)


class LiveLadder:
    def __init__(self, document: Status[FleetLadder], resolved: list[LiveRung | BrokenRung]) -> None:
        self.document, self.resolved = document, resolved
        self.name, self.spec = document.value.metadata.name, document.value.spec
        self.uid, self.generation = document.value.metadata.uid, document.value.metadata.generation
        self.rungs = [rung for rung in resolved if isinstance(rung, LiveRung)]
        self.roles = {role: [rung for rung in resolved if rung.role == role] for role in self.spec.roles}
        self.callable_roles = {rung.role for rung in self.rungs}
        self.independent_roles = {role for role in self.spec.roles if independence.rivals(self.spec, role)}
        names = [provider.name for provider in self.spec.providers if not provider.has_models]
        self.upstreams = dict(zip(names, (rung for rung in resolved if rung.role == UPSTREAM), strict=True))

    @cached_property
    def rung_names(self) -> RungNames:
        return RungNames(self.spec)

    @property
    def status(self) -> LadderStatus:
        return self.document.value.status


def _slim_secret(raw: Json) -> Json | None:
    return None if raw.get("type", "").startswith("helm.sh/") else raw


class Fleet:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self.ladders: dict[str, LiveLadder] = {}
        self.listeners: list[Callable[[], None]] = []
        """Called after any change, of status too."""
        self._kube, self.namespace = kube, namespace
        self._inputs: dict[str, object] = {}
        self._secrets = Informer(kube, SECRETS, self._on_secret, namespace=namespace, slim=_slim_secret)
        self._namespaces = Informer(kube, NAMESPACES, lambda *_: self._announce())
        self.supporting_informers = [self._secrets, self._namespaces]
        """The operator runs only these, and gets ladders from kopf. A gateway runs all of `informers`."""
        self.informers = [*self.supporting_informers, Informer(kube, LADDERS, self.see)]

    @stamina.retry(on=ApiError, attempts=None, timeout=None)
    async def load(self) -> None:
        """kopf cannot say when its first listing is whole, and no run may be judged without its ladder."""
        for raw in await self._kube.list(LADDERS):
            self.see(raw, gone=False)

    def ladder_for(self, run: BoundedRun) -> LiveLadder | NotAdmitted:
        name, namespace = run.spec.ladder, run.metadata.namespace
        ladder = self.ladders.get(name)
        if ladder is None:
            return NotAdmitted(Admission.LADDER_NOT_FOUND, f'there is no FleetLadder "{name}"')
        if not self.selects(ladder.spec.namespace_selector, namespace):
            return NotAdmitted(
                Admission.NAMESPACE_NOT_ALLOWED,
                f'FleetLadder "{name}" does not select namespace "{namespace}"',
            )
        return ladder

    def selects(self, selector: LabelSelector | None, namespace: str) -> bool:
        if selector is None:
            return True
        known = self._namespaces.objects.get(("", namespace))
        return known is not None and gate.selects(selector, known["metadata"].get("labels", {}))

    def read_secret(self, ref: SecretKey) -> str:
        """Raises LookupError with a message for people."""
        return rungs.read_secret(ref, self._find_secret)[0]

    def has_namespace(self, name: str) -> bool:
        return ("", name) in self._namespaces.objects

    def see(self, raw: Json, gone: bool) -> None:
        name = raw["metadata"]["name"]
        current = self.ladders.get(name)
        if current and current.uid != raw["metadata"]["uid"]:  # It was deleted and made again.
            if gone or not is_newer(raw, current.document.raw):
                return
            current = None
        if gone:
            self._drop(name)
        elif current:
            current.document.offer(raw)  # If this is news, the document calls `_on_document`.
            return
        else:
            self._drop(name)
            document = ladder_status(self._kube, raw)
            document.on_change = lambda: self._on_document(name, document)
            self._resolve(name, document)
        self._announce()

    def _on_document(self, name: str, document: Status[FleetLadder]) -> None:
        current = self.ladders.get(name)
        if current and current.document is document:  # A reply for a deleted ladder can arrive late.
            self._resolve(name, document)
            self._announce()

    def _on_secret(self, raw: Json, gone: bool) -> None:
        before = dict(self.ladders)
        for name, ladder in before.items():
            self._resolve(name, ladder.document)
        if self.ladders != before:
            self._announce()

    def _resolve(self, name: str, document: Status[FleetLadder]) -> None:
        try:
            ladder = document.value
        except ValidationError:
            log.exception("FleetLadder %s cannot be read, and is left out", name)
            self._drop(name)
            return
        refs = [ref for p in ladder.spec.providers for ref in (p.api_key_secret_ref, p.ca_secret_ref) if ref]
        inputs = (
            ladder.metadata.generation,
            [self._find_secret(ref.name) for ref in refs],
            [rung.context_window for rung in ladder.status.rungs],
        )
        if self._inputs.get(name) != inputs:  # Most changes are to health alone, and need no new rungs.
            self._inputs[name] = inputs
            self.ladders[name] = LiveLadder(document, rungs.resolve(ladder, self._find_secret))

    def _find_secret(self, name: str) -> Json | None:
        return self._secrets.objects.get((self.namespace, name))

    def _drop(self, name: str) -> None:
        self.ladders.pop(name, None)
        self._inputs.pop(name, None)

    def _announce(self) -> None:
        for listener in self.listeners:
            listener()
