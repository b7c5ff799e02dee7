"""The variables that tell an agent which model it has, and how long to wait for it.

Agents choose their window, their prompts, their edit format and their caching by the model's name. So each is
given the real name in its own variables, and the limits too in case it does not know that name.
"""

import json
import math
import re
from collections.abc import Collection

from boundedrun import presets
from boundedrun.api.fields import Json
from boundedrun.api.run_spec import RunSpec
from boundedrun.api.start import ModelCard
from boundedrun.providers.pricing.table import makers_entry

_CLAUDE_CODE_MODELS = (
    "ANTHROPIC_MODEL",
    *(f"ANTHROPIC_DEFAULT_{size}_MODEL" for size in ("HAIKU", "SONNET", "OPUS", "FABLE")),
    "CLAUDE_CODE_SUBAGENT_MODEL",
)
_USUAL_CAP = 32_000
"""What Claude Code and opencode ask of a model that they do not know."""
_ANSWER_SECONDS = 3600
"""The gateway ends a call that takes longer than this, not counting its pause."""
_OPENAI = re.compile(r"(?!gpt-oss)(gpt-|o\d)")


def model_variables(run: RunSpec, card: ModelCard, url: str, own: Collection[str]) -> dict[str, str]:
    """`own` names the variables that the template sets."""
    timeout = math.ceil(run.pause) + _ANSWER_SECONDS
    values = {
        "BOUNDEDRUN_ROLE": card.role,
        "BOUNDEDRUN_MODEL": card.name,
        "BOUNDEDRUN_MAX_INPUT_TOKENS": card.max_input_tokens,
        "BOUNDEDRUN_MAX_OUTPUT_TOKENS": card.max_output_tokens,
        "BOUNDEDRUN_TIMEOUT_SECONDS": timeout,
        **presets.timeout_variables(timeout),
        **dict.fromkeys(_CLAUDE_CODE_MODELS, card.name if _is_claude(card) else card.role),
    }
    if "ANTHROPIC_MODEL" not in own:
        values |= _claude_code_limits(card)
    # Variables win over these agents' config files, which in a run of several roles say which role does what.
    if len(run.roles) == 1 or run.agent:
        values |= _other_agents(card, url, timeout)
    return {name: str(value) for name, value in values.items() if value is not None}


def _is_claude(card: ModelCard) -> bool:
    return card.name.startswith("claude-") and card.name != card.role


def _cap(card: ModelCard) -> int:
    """Agents set their cap aside from the window, so in a small window it must be small too."""
    share = card.max_input_tokens and max(card.max_input_tokens // 4, 1)
    return min(card.max_output_tokens or _USUAL_CAP, share or _USUAL_CAP, _USUAL_CAP)


def _claude_code_limits(card: ModelCard) -> Json:
    limits: Json = {"CLAUDE_CODE_MAX_CONTEXT_TOKENS": card.max_input_tokens}
    if _cap(card) < _USUAL_CAP:
        limits["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = _cap(card)
    # For a name that it knows, Claude Code keeps its own figure for the window, but can compact sooner.
    entry = makers_entry(card.name) if _is_claude(card) else None
    if entry and card.max_input_tokens != entry.context_window:
        limits["CLAUDE_CODE_AUTO_COMPACT_WINDOW"] = card.max_input_tokens
    return limits


def _other_agents(card: ModelCard, url: str, timeout: int) -> Json:
    # LiteLLM, under aider and mini-swe-agent, takes the protocol from the prefix and does not send it.
    prefixed = f"{'anthropic' if _is_claude(card) else 'openai'}/{card.name}"
    is_gemini = card.name.startswith("gemini-")
    return {
        **dict.fromkeys(("AIDER_MODEL", "AIDER_WEAK_MODEL", "AIDER_EDITOR_MODEL"), prefixed),
        # aider knows Gemini's edit format only under the prefix `gemini/`.
        "AIDER_EDIT_FORMAT": "diff-fenced" if is_gemini else None,
        "MSWEA_MODEL_NAME": prefixed,
        # Otherwise mini-swe-agent raises on a model that it has no price for.
        "MSWEA_COST_TRACKING": "ignore_errors",
        # Given a bare name of Anthropic's or Google's, CrewAI imports an SDK that it does not install.
        "OPENAI_MODEL_NAME": f"openai/{card.name}" if _is_claude(card) or is_gemini else card.name,
        "GEMINI_MODEL": card.name,
        "OPENCODE_CONFIG_CONTENT": json.dumps(_opencode_config(card, url, timeout)),
    }


def _opencode_config(card: ModelCard, url: str, timeout: int) -> Json:
    """opencode refuses a model that is in neither its catalogue nor its config."""
    model: Json = {
        "tool_call": card.tools,
        "modalities": {"input": ["text", *["image"] * card.images], "output": ["text"]},
    }
    if tokens := card.max_input_tokens:
        model["limit"] = {"context": tokens, "input": tokens, "output": _cap(card)}
    timeouts = dict.fromkeys(("headerTimeout", "chunkTimeout"), timeout * 1000)
    provider: Json = {
        "options": {"baseURL": f"{url}/v1", "apiKey": "{env:BOUNDEDRUN_TOKEN}", **timeouts},
        "models": {card.name: model},
    }
    name = "anthropic" if _is_claude(card) else "openai" if _OPENAI.match(card.name) else "boundedrun"
    if name == "boundedrun":
        provider["npm"] = "@ai-sdk/openai-compatible"
    return dict.fromkeys(("model", "small_model"), f"{name}/{card.name}") | {"provider": {name: provider}}
