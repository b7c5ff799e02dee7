"""What the gateway adds to one call for the sake of the provider's prompt cache."""

import re
from itertools import accumulate
from typing import Any

import orjson
import xxhash

from boundedrun.providers.bounds.bounded_call import CallInputs
from boundedrun.providers.caching.marks import (
    FIRST_MESSAGE,
)
from boundedrun.providers.caching.planner import LEAST_TOKENS, Plan, Prompt
from boundedrun.providers.caching.styles import marks_for
from boundedrun.providers.jsonio.lenient import Json, as_object
from boundedrun.providers.payload import Payload
from boundedrun.providers.protocols.usage import Usage
from boundedrun.providers.translate.rules import Rules

_KEYED_BYTES = 1024
"""Two prompts that share enough to be cached also share this much, and so get the same key."""
_KEY = "prompt_cache_key"
# A change in one of these loses the cached messages, but not the tools or the system prompt.
_MESSAGE_SETTINGS = ("tool_choice", "thinking", "output_config", "reasoning", "reasoning_effort")
_ABOUT_CACHING = re.compile(r"cach(e|ing)")


class PromptCache:
    def __init__(self, inputs: CallInputs, payload: Payload, rules: Rules) -> None:
        self._payload, self._hints = payload, inputs.hints
        self._learnt = inputs.hints.limits_of(inputs.target)
        self._plan: Plan | None = None
        self._key: str | None = None
        self.marked: list[int] = []
        """The places of the parts that get a mark of ours."""
        self._marks = marks_for(payload.protocol, inputs.target.endpoint.backend, rules)
        if not inputs.prompt_cache or self._learnt.rejects_caching or not payload.protocol.generates:
            return
        if rules.openai_fields and payload.protocol.takes_cache_key:
            self._key = self._choose_key()
        elif (marks := self._marks) and not payload.survey.caching:  # A client with marks knows best.
            parts = [payload.tools, payload.body.get("system"), *payload.items]
            self._plan = self._learnt.planner.plan(
                id(inputs.request),
                _measure(payload, parts),
                lambda at: marks.fits(at, parts[at]),
                inputs.now,
                inputs.hints.paused_seconds,
            )
            self.marked = self._plan.marks

    @property
    def takes_marks(self) -> bool:
        return self._marks is not None

    def fields(self) -> Json:
        """What to send in place of the request's own fields, or beside them."""
        if self._marks and self.marked:
            return self._marks.fields(self._payload, self.marked)
        return {_KEY: self._key} if self._key else {}

    def note_answer(self, usage: Usage, stored: list[str]) -> None:
        if self._plan:
            self._learnt.planner.settle(self._plan, usage.input_tokens, usage.cache_read, usage.cache_write)
        if self._key and stored:
            self._hints.cache_keys.put(hash(stored[0]), self._key)

    def note_rejection(self, complaint: str) -> None:
        """A server that does not know our marks or our key is not sent them again."""
        if (self.marked or self._key) and _ABOUT_CACHING.search(complaint):
            self._learnt.rejects_caching = True

    def _choose_key(self) -> str | None:
        """A key is free, and a change of key may lose the cache, so even a first turn gets one."""
        payload = self._payload
        if _KEY in payload.settings or "user" in payload.settings:  # `user` was the key's forerunner.
            return None
        if (earlier := payload.protocol.continues(payload.body)) is not None:
            return self._hints.cache_keys.get(hash(earlier))
        if payload.estimate() < LEAST_TOKENS:
            return None
        opening = payload.opening(("tools", "instructions", payload.protocol.conversation), _KEYED_BYTES)
        return f"boundedrun-{xxhash.xxh3_64_hexdigest(opening)}"


def _measure(payload: Payload, parts: list[Any]) -> Prompt:
    body = payload.body
    settings = [*map(body.get, _MESSAGE_SETTINGS), as_object(body.get("toolConfig")).get("toolChoice")]
    digests, sizes, digest = [], [], 0
    for place, written in enumerate(map(orjson.dumps, parts)):
        if place == FIRST_MESSAGE:
            digest = xxhash.xxh3_64_intdigest(orjson.dumps(settings), digest)
        digest = xxhash.xxh3_64_intdigest(written, digest)
        digests.append(digest)
        sizes.append(len(written))
    tokens_per_byte = payload.estimate() / sum(sizes)
    return Prompt(digests, [size * tokens_per_byte for size in accumulate(sizes)])
