"""Chooses the protocol in which a request goes to a rung, and puts the request into it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from boundedrun.providers.backends.targets import Target
from boundedrun.providers.errors import BadRequest, Unfit
from boundedrun.providers.hints import Hints
from boundedrun.providers.payload import Payload
from boundedrun.providers.protocols import PROTOCOLS
from boundedrun.providers.protocols.chat import Chat
from boundedrun.providers.request import Request
from boundedrun.providers.translate import (
    CLIENTS,
    PROVIDERS,
    Translation,
    Untranslatable,
    mend_history,
    translate,
)
from boundedrun.providers.translate.rules import Rules, rules_for, taught


class Outbound(NamedTuple):
    payload: Payload
    translation: Translation | None
    changed: tuple[str, ...]
    """The names of what was dropped or mended."""
    rules: Rules


def outbound(request: Request, target: Target, hints: Hints, headers: Mapping[str, str]) -> Outbound:
    """The request in the best of the rung's protocols that can carry it. Raises Unfit."""
    refusal, lessons = None, hints.limits_of(target).rules
    for protocol in _candidates(request, target, lessons):
        rules = taught(rules_of(target, protocol), lessons)
        try:
            if protocol == request.protocol.name:
                return _passed_through(request.payload, target, rules, hints)
            body, translation = translate(
                request.payload.body | {"model": request.role},
                request.protocol.name,
                protocol,
                rules,
                {"user-agent": headers.get("user-agent", "")},
            )
            return Outbound(Payload(PROTOCOLS[protocol], body), translation, translation.dropped, rules)
        except (Untranslatable, BadRequest) as error:
            refusal = refusal or Unfit("Untranslatable", str(error))
    raise refusal or Unfit("ProtocolUnsupported", f"the provider does not speak {request.protocol.name}")


def rules_of(target: Target, protocol: str) -> Rules:
    endpoint, models = target.endpoint, (target.model, target.rung.base_model or target.model)
    return rules_for(protocol, endpoint.name, endpoint.provider.type, endpoint.base_url, models)


def _candidates(request: Request, target: Target, lessons: set[str]) -> list[str]:
    """The client's own protocol comes first, unless that is Chat and the model does better in another.

    Over Chat, Claude has no prompt cache and ignores a schema. OpenAI's reasoning models lose their reasoning
    between tool calls there, and the newest take no tools. Gemini loses its signatures, which few clients
    echo.
    """
    own = request.protocol.name
    if own not in CLIENTS:
        return [own] if own in target.protocols else []
    best = taught(rules_of(target, own), lessons).best_protocol
    payload, is_chat = request.payload, isinstance(request.protocol, Chat)
    if best and not PROTOCOLS[best].is_better_than_chat(
        payload.body, request.cap, target.model, is_plain_chat=is_chat and not payload.tools
    ):
        best = Chat.name
    order = dict.fromkeys((*((best, own) if is_chat else (own, best)), *target.protocols))
    return [name for name in order if name in target.protocols and name in PROVIDERS]


def _passed_through(payload: Payload, target: Target, rules: Rules, hints: Hints) -> Outbound:
    stored = (hints.stored.get(hash(name)) for name in payload.survey.stored_items)
    if any(item and item.provider != target.endpoint.base_url for item in stored):
        rules = replace(rules, holds_items=False)
    body, changed = mend_history(payload.body, payload.protocol.name, rules, payload.review)
    return Outbound(Payload(payload.protocol, body) if changed else payload, None, tuple(changed), rules)
