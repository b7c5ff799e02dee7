"""Fits a Responses history that other models had a hand in to the rung that it now passes through to."""

from boundedrun.providers.jsonio.lenient import as_text, without
from boundedrun.providers.translate import seals
from boundedrun.providers.translate.responses.references import is_reference, resolved
from boundedrun.providers.translate.review import Review
from boundedrun.providers.translate.rules import Rules
from boundedrun.providers.translate.shape import Json
from boundedrun.providers.translate.transcript import as_users_words


def mend_history(body: Json, rules: Rules, changed: set[str], review: Review) -> Json:
    given = body.get("input")
    if not isinstance(given, list):
        return body
    terms = rules, bool(body.get("instructions"))
    if any(type(item) is dict and is_reference(item) for item in given[review.sound_under(terms).length :]):
        review = Review()  # A reference can change the items before it.
        spelt_out = resolved(given, changed, keep_stored=rules.holds_items)
        if spelt_out != given:
            changed.add("input.item_reference")
        given = spelt_out
    items, rest = review.split(given, terms, set(), changed)
    begun = bool(body.get("instructions")) or any(type(item) is dict for item in items)
    for item in rest:
        if type(item) is dict:
            role = item.get("role")
            if item.get("type") == "reasoning" and _is_ours(item):
                changed.add("input.reasoning")
                continue
            if role in ("system", "developer") and begun and rules.leading_system_only and "content" in item:
                changed.add("role.system")
                item = as_users_words(item)
            begun = True
            if (
                not rules.holds_items
                and "input.item_reference" in changed
                and item.get("type") == "function_call"
            ):
                item = without(item, "id")  # By its id, OpenAI would look for the reasoning before it.
        items.append(item)
    return body | {"input": items} if changed else body


def _is_ours(reasoning: Json) -> bool:
    return seals.is_seal(reasoning.get("encrypted_content")) or seals.MARKER in as_text(reasoning.get("id"))
