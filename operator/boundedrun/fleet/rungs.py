"""A ladder's rungs, resolved against the Secrets and the price table."""

import base64
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from boundedrun.api.fields import Json
from boundedrun.api.ladder import UPSTREAM, FleetLadder, Provider, SecretKey, rung_label
from boundedrun.api.reasons import Admission
from boundedrun.core.routing.gate import Skip
from boundedrun.core.routing.independence import Identity
from boundedrun.providers.backends import names
from boundedrun.providers.backends.targets import Endpoint, Target

FLEX_TIMEOUT_SECONDS = 900
"""A flex call may wait in the provider's queue. This is the timeout that OpenAI advises for one."""

FindSecret = Callable[[str], Json | None]


@dataclass(frozen=True, slots=True)
class LiveRung:
    """A model, or an HTTP API, that can be called."""

    role: str
    label: str
    model: str
    identity: Identity
    revision: str
    """The same wherever one address, Secret, model and tier are listed, so that they rest together."""
    account: str
    """The same for one address and key, whose limits are then shared."""
    endpoint: Endpoint
    target: Target | None
    skip: None = None

    @property
    def service_tier(self) -> str | None:
        return self.target.rung.service_tier if self.target else None

    @property
    def timeout(self) -> float:
        """How long the provider may stay silent in a call."""
        timeout = self.endpoint.provider.timeout
        return max(timeout, FLEX_TIMEOUT_SECONDS) if self.service_tier else timeout


@dataclass(frozen=True, slots=True)
class BrokenRung:
    """A rung that cannot be called until someone supplies its Secret or its price."""

    role: str
    provider: str
    model: str
    skip: Skip
    identity: Identity
    revision: str = ""

    @property
    def label(self) -> str:
        return self.skip.label


@dataclass(frozen=True)
class _Access:
    endpoint: Endpoint
    account: str
    revision: str


class _Fault(NamedTuple):
    """Why a provider cannot be used."""

    reason: str
    message: str


def resolve(ladder: FleetLadder, find_secret: FindSecret) -> list[LiveRung | BrokenRung]:
    """Every rung in the order of the spec, then every provider of type http."""
    accesses = {provider.name: _access(provider, find_secret) for provider in ladder.spec.providers}
    windows = {rung.revision: rung.context_window for rung in ladder.status.rungs}
    listed = [(role, rung.provider, rung) for role, rungs in ladder.spec.roles.items() for rung in rungs]
    upstreams = [
        (UPSTREAM, provider.name, None) for provider in ladder.spec.providers if not provider.has_models
    ]

    resolved: list[LiveRung | BrokenRung] = []
    for role, provider, spec in [*listed, *upstreams]:
        access, model = accesses[provider], spec.model if spec else "*"
        tier = spec.service_tier if spec else None
        label = rung_label(provider, model, tier)
        if isinstance(access, _Fault):
            name = names.identity((spec and spec.base_model) or model)
            identity = Identity(name, names.family(name))
            resolved.append(BrokenRung(role, provider, model, Skip(label, *access), identity))
            continue
        revision = _digest(access.revision, model, tier) if tier else _digest(access.revision, model)
        target = Target.of(access.endpoint, spec, windows.get(revision)) if spec else None
        identity = Identity(target.identity, target.family) if target else Identity(model, model)
        if target and target.price is None:
            skip = Skip(
                label, Admission.PRICE_UNKNOWN, f'the price table lacks "{model}"; set price on the rung'
            )
            resolved.append(BrokenRung(role, provider, model, skip, identity))
            continue
        resolved.append(
            LiveRung(role, label, model, identity, revision, access.account, access.endpoint, target)
        )
    return resolved


def _access(provider: Provider, find_secret: FindSecret) -> _Access | _Fault:
    try:
        (key, key_version), (ca, ca_version) = (
            read_secret(ref, find_secret) if ref else (None, "")
            for ref in (provider.api_key_secret_ref, provider.ca_secret_ref)
        )
        endpoint = Endpoint.of(provider, key, ca)
    except LookupError as error:
        return _Fault(Admission.SECRET_NOT_FOUND, str(error))
    except UnicodeDecodeError:
        return _Fault(Admission.SECRET_INVALID, f'a Secret of provider "{provider.name}" is not UTF-8 text')
    except ValueError as error:
        return _Fault(Admission.SECRET_INVALID, f'provider "{provider.name}": {error}')
    if endpoint.signer:
        endpoint.signer.start()
    place = [each for each in (provider.region, provider.project, provider.identity) if each]
    # A revision is shown in status, so it comes from the Secret's version and not from the key.
    wiring = provider.model_dump_json(include={"type", "api_key_header", "protocols", "cap_field"})
    revision = _digest(endpoint.base_url, wiring, key_version, ca_version, *place)
    return _Access(endpoint, _digest(endpoint.api_url, (key or "").strip(), *place), revision)


def read_secret(ref: SecretKey, find_secret: FindSecret) -> tuple[str, str]:
    """The text, and a version that changes with it."""
    secret = find_secret(ref.name)
    if secret is None:
        raise LookupError(f'there is no Secret "{ref.name}" in the operator\'s namespace')
    if ref.key not in secret.get("data", {}):
        raise LookupError(f'Secret "{ref.name}" has no key "{ref.key}"')
    text = base64.b64decode(secret["data"][ref.key]).decode("utf-8-sig")
    return text, f"{ref.name}/{ref.key}/{secret['metadata']['resourceVersion']}"


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]
