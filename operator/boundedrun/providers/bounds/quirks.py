"""What particular hosts and models bill that a request does not show, as data.

Most of these providers have the type `compatible`, and many are reached through a router or a proxy.
So a rule recognises the host, or the model by its maker's name for it, or both.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from boundedrun.api.units import PICO_PER_USD
from boundedrun.providers.backends.base import Backend
from boundedrun.providers.bounds import images


class Quirks(NamedTuple):
    host_prompt: int = 0
    """Tokens of a system prompt that the host adds."""
    model_prompt: int = 0
    """Tokens of a system prompt that the model's chat template adds."""
    tool_prompt: int = 256
    """Tokens of instructions that come with tools, and again with a response format."""
    image_tokens: int = 17_000
    """The most that an image of any size costs."""
    image_formula: images.Formula | None = None
    page_tokens: int = 0
    """The most that the picture of a PDF's page costs, where that is less than `image_tokens`."""
    fetches_any_media: bool = False
    """Whether a link that is filed as an image is also read when it leads to a document or a video."""
    pdf_engine: str = ""
    """The reader of PDFs to ask a router for, because its default one has a fee for each page."""
    cap_slack: int = 0
    """How many tokens an answer that the cap stops may run past it."""
    uncapped_output: int = 0
    """The model's own limit on reasoning, where the cap covers only the visible answer."""
    full_cap_field: str = ""
    """A Chat field whose cap does cover reasoning."""
    served_as: str = ""
    """The model that answers to this name, and whose price is billed."""
    price_percent: int = 100
    """The dearest price that the address may mean, against the price table's."""
    has_us_premium: bool = True
    """Whether it costs more where an account defaults to inference in the US."""
    fee_pico: int = 0
    """A fee on each call, on top of its tokens."""
    unbounded: str = ""
    """Why no call can be held for."""


class _Rule(NamedTuple):
    """Each pattern that is set must be found. A later rule's facts replace an earlier one's."""

    facts: Quirks
    model: str = ""
    host: str = ""
    table: str = ""
    """The name in genai-prices of the provider's type."""
    local: bool = False
    """Whether it also holds on the user's own servers."""


_ALIBABA = r"\.aliyuncs\.com$"
# These serve open weights themselves, under a cap that covers reasoning. Any other may relay to Alibaba.
_NOT_OWN_WEIGHTS = r"^(?!.*\b(groq|cerebras|together|fireworks|baseten|ovh|cloudflare|amazonaws)\.)"
_QWEN_REASONS = r"^(qwen-?([3-9]|plus|flash|turbo)|qwq|qvq)(?!.*(instruct|coder))"
_QWEN_FULL_CAP = r"^qwen(3\.[5-9]|[4-9][.\d]*)-(plus|flash)|^qwen(3\.[7-9]|[4-9][.\d]*)-max"
_RETIRED_GROKS = r"^grok-(3|4(-0709|-latest|(-1)?-fast.*)?$|code-fast)"
_LOW_RESOLUTION_CLAUDES = r"claude-(3|[a-z]+-4([-.][0-6])?([-@]\d{8}|-v\d|$))"
_TILED_GPTS = r"^(gpt-(4o|4\.1|5|5\.1)|o[13])(-\d{4}-\d\d-\d\d)?$"
_RUNS_TOOLS = "the model runs searches or other tools of its own"
_RUNS_PASSES = "the model makes several passes over each request, and bills them all"

_RULES = (
    # Input that the provider adds.
    _Rule(Quirks(tool_prompt=850, image_tokens=5000), model="claude", local=True),
    _Rule(Quirks(tool_prompt=850), table="anthropic"),
    _Rule(Quirks(image_tokens=50_000), model="gpt-4o-mini"),
    _Rule(Quirks(fetches_any_media=True), model="gemini"),
    _Rule(Quirks(tool_prompt=768), model="llama-?4", local=True),
    _Rule(Quirks(tool_prompt=1024), model=r"\bnova-"),
    _Rule(Quirks(model_prompt=640), model="mistral-small|ministral|magistral", local=True),
    _Rule(Quirks(model_prompt=256), model="^grok"),
    _Rule(Quirks(host_prompt=2048), host=r"\bvenice\.ai$"),
    _Rule(Quirks(host_prompt=2048), model="venice"),
    # Images and pages by their size.
    _Rule(Quirks(image_formula=images.claude(4784)), model="claude"),
    _Rule(Quirks(image_formula=images.claude(1640), page_tokens=1640), model=_LOW_RESOLUTION_CLAUDES),
    _Rule(Quirks(image_formula=images.openai_patches(120)), model=r"^gpt-[56]"),
    _Rule(Quirks(image_formula=images.openai_patches(172)), model=r"^(gpt-[4-6][.\d]*|o4)-(codex-)?mini"),
    _Rule(Quirks(image_formula=images.openai_patches(246)), model=r"^gpt-[4-6][.\d]*-nano"),
    _Rule(Quirks(image_formula=images.openai_tiles(85, 170), page_tokens=1445), model=_TILED_GPTS),
    _Rule(Quirks(image_formula=images.openai_tiles(2833, 5667)), model="gpt-4o-mini"),
    _Rule(Quirks(image_tokens=36_100), model=r"^gpt-(5\.[6-9]|[6-9])"),  # These do not shrink an image.
    _Rule(Quirks(image_formula=images.gemini_crops, page_tokens=2240), model="^gemini-2"),
    _Rule(Quirks(image_formula=images.gemini_allowance, page_tokens=2240), model="^gemini-3"),
    # Output beyond the cap.
    _Rule(Quirks(uncapped_output=128_000), model="^grok"),
    _Rule(Quirks(uncapped_output=128_000), host=r"\bx\.ai$"),
    _Rule(Quirks(uncapped_output=81_920, cap_slack=16), host=_ALIBABA),
    _Rule(Quirks(uncapped_output=81_920, cap_slack=16), model=_QWEN_REASONS, host=_NOT_OWN_WEIGHTS),
    _Rule(Quirks(full_cap_field="max_completion_tokens"), model=_QWEN_FULL_CAP, table="^(?!openrouter)"),
    _Rule(Quirks(full_cap_field="max_completion_tokens"), model="^deepseek-(v[3-9]|r1(?!-d))", host=_ALIBABA),
    _Rule(Quirks(cap_slack=16), table="openrouter"),  # It raises a cap below 16 to 16.
    _Rule(Quirks(cap_slack=4), model="^gemini", table="google"),  # It has been seen to write one more.
    # Prices that differ from the table's.
    _Rule(Quirks(served_as="grok-4.3"), model=_RETIRED_GROKS, host=r"\bx\.ai$"),
    _Rule(Quirks(has_us_premium=False), model=r"^claude-(3|[a-z]+-4(-[0-5])?(-\d{8})?$)"),
    _Rule(Quirks(price_percent=138), table="azure"),  # We cannot tell if the deployment is regional.
    _Rule(Quirks(price_percent=110), host=r"\.api\.openai\.com$"),
    _Rule(Quirks(price_percent=110), host=r"^bedrock-mantle\.|(-aiplatform|\.rep)\.googleapis\.com$"),
    _Rule(Quirks(fee_pico=14 * PICO_PER_USD // 1000, cap_slack=16), model=r"\bsonar\b"),
    _Rule(Quirks(pdf_engine="cloudflare-ai"), table="openrouter"),
    _Rule(Quirks(pdf_engine="native"), model=r"^(claude|gemini|gpt-[4-9](?!.*codex))", table="openrouter"),
    # Bills that nothing in a request limits.
    _Rule(Quirks(unbounded=_RUNS_TOOLS), model=r"deep-research|[:-]online\b|:enable_(web|x)_"),
    _Rule(
        Quirks(unbounded=_RUNS_TOOLS), model=r"^compound(-beta)?(-mini)?$|-search-(preview|api)|pro-search"
    ),
    _Rule(Quirks(unbounded=_RUNS_PASSES), model=r"^gpt-(5\.[6-9]|[6-9]).*-pro\b|^grok.*multi-agent"),
    _Rule(Quirks(unbounded="the model reads stored files that its prompt names"), model="^qwen-(long|doc)"),
    _Rule(
        Quirks(unbounded="the model makes images or music, which have prices of their own"),
        model=r"^(gpt-[\d.]+|gemini-.*|grok.*)-imag(e|ine)\b|nano-banana|^lyria",
    ),
)


def quirks_of(backend: Backend, base_url: str, models: Sequence[str]) -> Quirks:
    """`models` are the names that the rung gives its model."""
    host, usual = urlsplit(base_url).hostname or "", Quirks()
    names = [model.lower().rpartition("/")[2] for model in models]
    facts = usual._asdict()
    for rule in _RULES:
        if (
            (rule.local or not backend.free)
            and re.search(rule.host, host)
            and re.search(rule.table, backend.price_table or "")
            and any(re.search(rule.model, name) for name in names)
        ):
            facts |= {key: fact for key, fact in rule.facts._asdict().items() if fact != getattr(usual, key)}
    return Quirks(**facts)


class _Switch(NamedTuple):
    path: tuple[str, ...]
    why: str
    harmless: tuple[object, ...] = (None, False, "", "off", "false")


_SEARCHES = "has the provider search the web"
_SWITCHES = (
    _Switch(("reasoning", "mode"), "has the model make several passes", (None, "standard")),
    _Switch(("enable_search",), _SEARCHES),
    _Switch(("enable_code_interpreter",), "has the provider run code"),
    _Switch(("venice_parameters", "enable_web_search"), _SEARCHES),
    _Switch(("venice_parameters", "enable_x_search"), _SEARCHES),
    _Switch(("venice_parameters", "enable_web_scraping"), "has the provider fetch pages"),
    _Switch(("venice_parameters", "character_slug"), "adds a stored prompt"),
)


def unbounded_setting(settings: dict[str, object]) -> str | None:
    """Names a setting of the request that makes the provider do paid work of no stated size."""
    for switch in _SWITCHES:
        if switch.path[0] not in settings:
            continue
        value: object = settings
        for key in switch.path:
            value = value.get(key) if isinstance(value, dict) else None
        if value not in switch.harmless:
            return f"`{'.'.join(switch.path)}` {switch.why}"
    modalities = settings.get("modalities")
    if isinstance(modalities, list) and any(each not in ("text", "audio") for each in modalities):
        return "`modalities` asks for output other than text and audio"
    return None
