"""What a test or the demo can set. Every field may be changed while the simulator runs."""

import dataclasses
from collections.abc import Callable
from typing import Literal, get_args

from pydantic import ConfigDict
from pydantic.dataclasses import dataclass

from boundedrun.dev.simulator.faults import Fault

Protocol = Literal["chat", "responses", "messages", "embeddings", "gemini", "converse"]
Rules = Literal[
    "anthropic",  # over Messages, on either cloud, and over Converse
    "openai",  # over Chat and Responses
    "gpt-5.6",  # OpenAI's, and over Chat it takes tools only with reasoning off
    "gemini",  # Gemini 3, natively and over Chat
    "deepseek",
    "mistral",
    "llama.cpp",  # a strict chat template, as Ollama runs too
    "converse",  # only what Converse asks for every model
]
Caching = Literal[
    "anthropic",  # up to the marks, over Messages and Converse; not at all over Chat
    "openrouter",  # up to the marks, over Chat too
    "openai",  # automatic
    "gemini",  # automatic, from a greater length
]
Oddity = Literal[
    "early_usage",  # a stream's usage comes before its finish chunk
    "infinite_logprob",  # a logprob of -Infinity, which is not JSON
    "half_emoji",  # the text ends in a lone surrogate
    "cached_above_prompt",  # more cached tokens than prompt tokens
    "reasoning_apart",  # completion_tokens leaves reasoning out, and only the total has it, as at xAI
]

_CHECKED = ConfigDict(validate_assignment=True, extra="forbid")


@dataclasses.dataclass(frozen=True)
class Turn:
    """A request as a `reply` callback sees it, the same in every protocol."""

    model: str
    user_text: str  # the last thing that the user said
    tools: list[str]  # the names on offer
    tool_results: list[str]  # all so far, oldest first


@dataclasses.dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: str = "{}"  # raw text, so that it can be malformed


@dataclasses.dataclass(frozen=True)
class Reply:
    text: str = ""
    tool_calls: list[ToolCall] = dataclasses.field(default_factory=list)


@dataclass(config=_CHECKED)
class Model:
    name: str

    input_usd_per_million: float = 3
    output_usd_per_million: float = 15
    cached_usd_per_million: float | None = None  # None: as input, or a tenth of it with `cache`
    cache_write_usd_per_million: float | None = None  # None: as input, or 1.25 times it with `cache`
    reasoning_usd_per_million: float | None = None  # None: as output
    surcharge: float = 1  # the bill is this many times the prices above
    defaults_to_priority: bool = False  # a Chat or Responses call that names no tier costs double
    fee_usd: float = 0  # for each call, as for a search
    reports_cost: Literal["cost", "cost_in_usd_ticks"] | None = None  # as OpenRouter does, or xAI
    served_as: str | None = None  # another model, which answers and is billed in this one's place

    reply: Callable[[Turn], Reply | str] | None = None
    output_tokens: int = 20  # the length of the text when there is no `reply`
    reasoning_tokens: int = 0  # spent before the text, under the same cap
    reasoning_outside: tuple[str, ...] = ()  # the cap fields that bound only the visible output
    preamble_tokens: int = 0  # a prompt of the provider's own, billed as input
    cached_tokens: int = 0  # this much of the input is read from the cache
    cache_write_tokens: int = 0  # and this much of the rest is written to it
    image_tokens: int = 800
    page_tokens: int = 2600  # for each page of a PDF
    linked_pages: int = 10  # in a document that is given by its URL
    oddities: tuple[Oddity, ...] = ()  # of whole Chat answers; `half_emoji` is in every protocol

    # A real prompt cache, in place of the two fixed counts above. Move `Simulator.clock` to age it.
    # An automatic cache bills its writes only if `cache_write_usd_per_million` is set, as for gpt-5.6.
    cache: Caching | None = None
    cache_least_tokens: int | None = None  # None: 4,096 for Gemini, and 1,024 for the others

    latency: float = 0  # seconds before the headers
    chunk_delay: float = 0  # seconds between a stream's events
    tokens_per_chunk: int = 1

    protocols: tuple[Protocol, ...] = get_args(Protocol)
    listed: bool = True
    cap_fields: tuple[str, ...] = ("max_completion_tokens", "max_tokens")  # what Chat reads; the first wins
    ignores_cap: bool = False
    rejected_fields: tuple[str, ...] = ()  # a request that has one of these gets a 400
    context_window: int | None = None
    rules: Rules | None = None  # it answers as this maker's models do, and refuses what they refuse
    takes_late_system: bool = True  # under Anthropic's rules; older Claude models do not
    signs_thinking: bool = False  # and refuses what another model signed
    interleaves_thinking: bool = True  # when a request asks for that beta; Haiku ignores it
    thinking_types: tuple[str, ...] = ("enabled", "adaptive", "disabled")

    requests_per_minute: int | None = None  # announced in rate-limit headers, not enforced
    tokens_per_minute: int | None = None
    fault: Fault | None = None
    # A request that contains one of these texts gets that text's fault, ahead of any other.
    triggers: dict[str, Fault] = dataclasses.field(default_factory=dict)


@dataclass(config=_CHECKED)
class Api:
    """The plain HTTP API under /api/, which echoes the request."""

    status: int = 200
    headers: dict[str, str] = dataclasses.field(default_factory=dict)
    latency: float = 0
    fault: Fault | None = None
