"""Fits a Gemini history that other models had a hand in to the rung that it now passes through to."""

from itertools import takewhile

from boundedrun.providers.jsonio.lenient import without
from boundedrun.providers.translate.gemini import thinking
from boundedrun.providers.translate.gemini.signatures import holds_seal
from boundedrun.providers.translate.review import Review
from boundedrun.providers.translate.rules import UNSIGNED, Rules
from boundedrun.providers.translate.shape import Json


def mend_history(body: Json, rules: Rules, changed: set[str], review: Review) -> Json:
    contents, rest = review.split(body["contents"], rules, set(), changed)
    step = takewhile(lambda content: content["role"] == "model", reversed(contents))
    has_called = any("functionCall" in part for content in step for part in content.get("parts", ()))
    for content in rest:
        if content["role"] != "model":
            has_called = False  # The model's contents in a row are one step, as a stream's chunks are.
            contents.append(content)
            continue
        parts = []
        for part in content.get("parts", ()):
            if holds_seal(part.get("thoughtSignature")):
                changed.add("contents.reasoning")
                part = without(part, "thoughtSignature")
            if "functionCall" in part and not has_called:
                has_called = True
                if rules.signs_calls and not part.get("thoughtSignature"):
                    changed.add("contents.placeholder")
                    part = part | {"thoughtSignature": UNSIGNED}
            parts.append(part)
        contents.append(content | {"parts": parts} if changed else content)
    if changed:
        body = body | {"contents": contents}
    return _with_thinking_that_fits(body, rules, changed)


def _with_thinking_that_fits(body: Json, rules: Rules, changed: set[str]) -> Json:
    config = body.get("generationConfig", {})
    asked = config.get("thinkingConfig")
    if asked and not rules.thinking:
        config = without(config, "thinkingConfig")
    elif asked and rules.thinking == "enabled" and "thinkingLevel" in asked:
        budget = thinking.config_for(thinking.effort_in(asked), rules)
        config = config | {"thinkingConfig": without(asked, "thinkingLevel") | budget}
    else:
        return body
    changed.add("generationConfig.thinkingConfig")
    return body | {"generationConfig": config}
