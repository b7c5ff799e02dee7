"""What each back end demands of a history, as data. Translated and passed-through requests both obey it."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

from boundedrun.providers.translate import seals
from boundedrun.providers.translate.toolbox import MAX_FUNCTIONS, fitted

MAX_CALL_ID = 40
_NINE = re.compile(r"[A-Za-z0-9]{9}")
UNSIGNED = "skip_thought_signature_validator"
"""Google documents this signature for calls that Gemini did not make."""


@dataclass(frozen=True)
class Rules:
    maker: str = seals.maker_of()
    """Whose sealed state this rung is given."""
    models: tuple[str, ...] = ()
    """The rung's names for its model, in lower case, for a protocol that has a table of its own."""
    id_shape: Literal["any", "nine", "numbered"] = "any"
    signs_calls: bool = False
    """Whether the first call of each turn must have a thought signature."""
    wants_reasoning: bool = False
    """Whether each turn of the model must have `reasoning_content`, if only an empty one."""
    unknown_fields: tuple[str, ...] = ()
    """Fields that other servers add to a message, and that this one rejects."""
    leading_system_only: bool = False
    answers_results: bool = False
    """Whether the model must speak between a tool's result and the user's next words."""
    forces_without_thinking: bool = False
    """Whether it takes a required tool call only once `thinking` is disabled."""
    holds_items: bool = True
    """Whether it can look up the stored items that the request refers to."""
    is_claude: bool = False
    """Claude rejects unsigned thinking, blank text, and ids that repeat or hold punctuation."""
    max_functions: int | None = None
    cache_marks: bool = False
    """Whether it takes `cache_control` over Chat."""
    cache_points: bool = True
    """False once it has rejected a `cachePoint` of Converse."""
    documents: bool = False
    """Whether it takes `file` parts over Chat."""
    openai_fields: bool = False
    """Whether it takes `prompt_cache_key` and `service_tier`."""
    reasons: bool | None = None
    """Whether it takes a reasoning effort, where that is known."""
    fixed_sampling: bool = False
    """Whether it rejects `temperature` and `top_p`."""
    thinking: Literal["", "enabled", "adaptive"] = "adaptive"
    """How Claude or Gemini is asked to think: not at all, within a budget of tokens, or by a level."""

    best_protocol: str = ""
    """The protocol in which the model does better than over Chat, if its provider speaks that too."""

    def call_ids(self) -> "CallIds":
        return CallIds(self)


class CallIds:
    """Gives the calls of one conversation, in order, ids that the rung takes and that never change."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self.given: set[str] = set()

    def next(self, call_id: str, name: str) -> str:
        shape, given = self._rules.id_shape, self.given
        if shape == "numbered":
            chosen = f"functions.{name}:{len(given)}"
        else:
            chosen = seals.own_call_id(call_id, self._rules.maker)
            if not chosen or chosen in given:
                chosen = call_id
            chosen = _shaped(chosen, shape)
            while chosen in given:
                chosen = _shaped(f"{chosen}_{len(given)}", shape)
        given.add(chosen)
        return chosen


def _shaped(call_id: str, shape: str) -> str:
    if shape != "nine":
        return fitted(call_id, MAX_CALL_ID)
    return call_id if _NINE.fullmatch(call_id) else hashlib.sha256(call_id.encode()).hexdigest()[:9]


class _Rule(NamedTuple):
    """Each pattern that is set must be found. A later rule's facts replace an earlier one's."""

    facts: dict[str, Any]
    model: str = ""
    seller: str = ""
    """Sought in the provider's type, a space, and its host."""


_OPENAI = r"^(openai|azure) |\.openai\.(azure\.)?com$"
_OPENROUTER = r"openrouter"
_NOT_OPENROUTER = r"^(?!.*openrouter)"
_OPENAI_REASONS = r"^(o\d|gpt-([5-9]|\d\d(?!-turbo))(?!.*-chat)|codex)"
_ADDED_FIELDS = ("reasoning", "reasoning_content", "reasoning_details", "extra_content", "thought_signature")
_MISTRALS = r"(mi[sx]|minis|magis|devs|codes|pix|vox)tral"
_MISTRAL = {"answers_results": True, "id_shape": "nine", "leading_system_only": True}

_RULES = (
    _Rule({"leading_system_only": True, "holds_items": False}, seller=r"^(ollama|vllm|llamacpp) "),
    _Rule({"max_functions": MAX_FUNCTIONS, "documents": True, "openai_fields": True}, seller=_OPENAI),
    _Rule({"reasons": True, "fixed_sampling": True}, model=_OPENAI_REASONS),
    _Rule({"best_protocol": "responses"}, model=_OPENAI_REASONS),
    _Rule(
        {
            "best_protocol": "messages",
        },
        seller=r"^anthropic ",
    ),
    _Rule({"reasons": False}, model=r"^(chat)?gpt-([34]|.*-chat)"),
    _Rule({"cache_marks": True, "documents": True, "reasons": True}, seller=_OPENROUTER),
    _Rule({"max_functions": MAX_FUNCTIONS}, seller=r"\.(groq|deepseek)\.com$"),
    _Rule({"unknown_fields": _ADDED_FIELDS[1:]}, seller=r"\.(groq\.com|cerebras\.ai)$"),
    _Rule({**_MISTRAL, "unknown_fields": _ADDED_FIELDS}, seller=r"\.mistral\.ai$"),
    _Rule(_MISTRAL, model=_MISTRALS, seller=r"^(vllm|llamacpp|azure|compatible) (?!.*(openrouter|venice))"),
    _Rule({"id_shape": "nine"}, model=_MISTRALS, seller=r"^bedrock "),
    _Rule({"signs_calls": True}, model=r"^gemini-(?![12]\b)", seller=_NOT_OPENROUTER),
    _Rule({"signs_calls": True}, model=r"^(?!gemini-[12]\b|gemma)", seller=r"^gemini "),
    _Rule({"reasons": True}, model=r"^gemini-(?!1|2[.-]0)"),
    _Rule({"best_protocol": "gemini"}, seller=r"^gemini "),
    _Rule({"thinking": "enabled"}, model=r"^gemini-2[.-]5"),
    _Rule({"thinking": ""}, model=r"^(gemini-(1|2[.-]0)|gemma-?[123])"),
    _Rule(
        {"wants_reasoning": True}, model=r"^(deepseek|kimi|mimo)", seller=r"^(?!.*(groq|cerebras|openrouter))"
    ),
    _Rule({"wants_reasoning": True}, seller=r"\.(deepseek\.com|moonshot\.(ai|cn))$"),
    _Rule({"forces_without_thinking": True}, seller=r"\.deepseek\.com$"),
    _Rule({"id_shape": "numbered"}, model=r"^kimi-k2", seller=_NOT_OPENROUTER),
    _Rule({"best_protocol": "messages", "is_claude": True}, model=r"claude"),
    _Rule(
        {"thinking": "enabled", "leading_system_only": True},
        model=r"claude-(3[.-]7|[a-z]+-4([.-][0-5])?(-\d{8}|$|[^\d.-]|-[a-z]))",
    ),
    _Rule({"thinking": "", "leading_system_only": True}, model=r"claude-3(?![.-]7)"),
)

# A rung behind a proxy, under a name of its owner's choosing, shows its rules only by a rejection.
_LESSONS: dict[str, dict[str, Any]] = {
    r"thought.?signature": {"signs_calls": True},
    r"reasoning_content.*(must be passed|is missing)|missing.{1,3}reasoning_content": {
        "wants_reasoning": True
    },
    r"thinking mode does not support this tool_choice": {"forces_without_thinking": True},
    r"use /?v1/responses|only supported in v1/responses": {"best_protocol": "responses"},
    r"length of 9": {"id_shape": "nine"},
    r"cachepoint": {"cache_points": False},
    r"role .user. after role .tool|conversation blocks and tool result blocks": {"answers_results": True},
    r"system message must be at the beginning|role .system. after|role .system. is not supported"
    r"|unexpected role .system": {"leading_system_only": True},
    r"(reasoning(_content|_details)?|extra_content)\b.*(unsupported|not permitted)"
    r"|extra_forbidden.*(reasoning|extra_content)": {
        "unknown_fields": _ADDED_FIELDS,
        "wants_reasoning": False,
    },
    r"items? with id .* not found": {"holds_items": False},
}


@lru_cache(maxsize=4096)
def rules_for(protocol: str, provider: str, kind: str, base_url: str, models: tuple[str, ...]) -> Rules:
    """`kind` is the provider's type, and `models` are the names that the rung gives its model."""
    seller = f"{kind} {urlsplit(base_url).hostname}"
    names = [model.lower().rpartition("/")[2] for model in models]
    facts: dict[str, Any] = {}
    for rule in _RULES:
        if re.search(rule.seller, seller) and any(re.search(rule.model, name) for name in names):
            facts |= rule.facts
    return Rules(maker=seals.maker_of(protocol, provider, models[0]), models=tuple(names), **facts)


def lessons_in(complaint: str) -> set[str]:
    """What a rejection, in lower case, shows of a rung's rules."""
    return {pattern for pattern in _LESSONS if re.search(pattern, complaint)}


def taught(rules: Rules, lessons: Iterable[str]) -> Rules:
    for lesson in lessons:
        rules = replace(rules, **_LESSONS[lesson])
    return rules
