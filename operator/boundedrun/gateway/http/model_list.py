"""The names that a run may give as its model: who serves each, and what `/v1/models` says of it."""

import shlex

from aiohttp import web

from boundedrun.api.fields import Json
from boundedrun.api.reasons import Unserved
from boundedrun.api.run import BoundedRun
from boundedrun.api.run_spec import MAX_MODEL_NAME
from boundedrun.api.start import ModelCard
from boundedrun.fleet.live_ladders import LiveLadder
from boundedrun.fleet.model_cards import card_of, top_target
from boundedrun.fleet.role_names import RungNames, role_for
from boundedrun.gateway import refusals
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.http.run_routes import json_response
from boundedrun.gateway.refusals import Refusal
from boundedrun.gateway.services import Services
from boundedrun.providers.outbound import rules_of
from boundedrun.providers.protocols import protocol_of
from boundedrun.providers.translate.rules import Rules


def role_of(services: Services, run: BoundedRun, name: str) -> str | Refusal:
    if name in run.spec.roles:
        return name
    ladder, start = services.fleet.ladder_for(run), run.status.start
    rungs = ladder.rung_names if isinstance(ladder, LiveLadder) else None
    return role_for(name, run.spec, start.model if start else None, rungs) or _unknown(run, name, rungs)


async def list_models(services: Services, caller: Caller, _: bytes) -> web.StreamResponse:
    assert caller.inbound
    http, roles = caller.inbound.http, caller.run.spec.roles
    models = [_entry(services, caller.run, role, role) for role in roles]
    if "x-goog-api-key" in http.headers or http.path.startswith("/v1beta"):  # Google's clients use /v1 too.
        return json_response({"models": models})
    first, last = (roles[0], roles[-1]) if roles else (None, None)
    return json_response(
        {"object": "list", "data": models, "has_more": False, "first_id": first, "last_id": last}
    )


async def get_model(services: Services, caller: Caller, _: bytes) -> web.StreamResponse:
    assert caller.inbound
    http = caller.inbound.http
    name = http.match_info["name"]
    role = role_of(services, caller.run, name)
    if isinstance(role, Refusal):
        return services.refuse(role, protocol_of(http.headers))
    return json_response(_entry(services, caller.run, name, role))


def _unknown(run: BoundedRun, name: str, rungs: RungNames | None) -> Refusal:
    """The handoff's command is made from the `--alias` that ends this message."""
    roles = run.spec.roles
    message = (
        f"the model must be one of this run's roles ({', '.join(roles) or 'it has none'}), not {name[:100]!r}"
    )
    listing = rungs.listing(name, roles) if rungs else []
    if len(listing) > 1:
        message += ", which several of them list"
    elif listing:
        message += f", as {listing[0]} is an independent role, which no rung's name selects"
    if roles and name and name.isprintable() and len(name) <= MAX_MODEL_NAME:
        pair = f"{name if len(name) <= 100 else name[:99] + '*'}={(listing or roles)[0]}"
        message += f"; spec.aliases can map that name to a role: --alias {shlex.quote(pair)}"
    return refusals.not_in_spec(Unserved.UNKNOWN_ROLE, message, "model_not_found")


def _entry(services: Services, run: BoundedRun, name: str, role: str) -> Json:
    """One object with the fields of OpenAI, Anthropic, OpenRouter, vLLM and Google."""
    ladder = services.fleet.ladder_for(run)
    card, rules, window = ModelCard(role=role, name=role), Rules(), None
    if isinstance(ladder, LiveLadder) and (target := top_target(ladder, role)):
        card, rules = card_of(ladder, run.spec, role), rules_of(target, target.protocols[0])
        window = target.context_window or card.max_input_tokens
    thinks = bool(rules.thinking if rules.is_claude else rules.reasons)
    parameters = {"max_tokens": True, "tools": card.tools, "tool_choice": card.tools, "reasoning": thinks}
    return {
        "id": name,
        "object": "model",
        "created": 0,
        "owned_by": "boundedrun",
        "type": "model",
        "display_name": role,
        "created_at": "1970-01-01T00:00:00Z",
        "lifecycle": "active",
        "max_input_tokens": card.max_input_tokens,
        "max_tokens": card.max_output_tokens,
        "capabilities": _capabilities(card, rules, thinks),
        "context_length": window,
        "top_provider": {"context_length": window, "max_completion_tokens": card.max_output_tokens},
        "architecture": {
            "input_modalities": ["text", *["image"] * card.images],
            "output_modalities": ["text"],
        },
        "supported_parameters": [parameter for parameter, is_taken in parameters.items() if is_taken],
        "root": card.name,
        "max_model_len": window,
        "name": f"models/{name}",
        "inputTokenLimit": card.max_input_tokens,
        "outputTokenLimit": card.max_output_tokens,
        "supportedGenerationMethods": ["generateContent", "countTokens"],
    }


def _capabilities(card: ModelCard, rules: Rules, thinks: bool) -> Json:
    """Anthropic's SDK expects every key. Batches and hosted tools do not pass the gateway."""

    def flags(**supported: bool) -> Json:
        return {key: {"supported": value} for key, value in supported.items()}

    is_adaptive = thinks and rules.thinking == "adaptive"
    reads_documents = rules.is_claude or rules.documents
    return {
        **flags(image_input=card.images, pdf_input=reads_documents, structured_outputs=reads_documents),
        **flags(citations=rules.is_claude, context_management=rules.is_claude),
        **flags(async_tools=False, batch=False, code_execution=False),
        "server_tools": {"supported": False, **flags(web_search=False, code_execution=False)},
        "effort": {
            "supported": is_adaptive,
            **flags(low=is_adaptive, medium=is_adaptive, high=is_adaptive, max=False),
        },
        "thinking": {
            "supported": thinks,
            "types": flags(adaptive=is_adaptive, enabled=thinks, disabled=True, between_tools=False),
        },
    }
