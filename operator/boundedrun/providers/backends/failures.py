"""Why a call failed, whose fault that is, and whether it may have been billed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple

from boundedrun.providers.backends import azure
from boundedrun.providers.backends.targets import Endpoint
from boundedrun.providers.jsonio.lenient import Json, as_count, as_object, as_text, objects_in, parsed
from boundedrun.providers.pricing.billing import Billing

RAN_INTO_CAP = "RanIntoCap"
"""A reasoning model spent the whole cap before it began to answer, which OpenAI reports as a 400."""
NO_CAPACITY = "NoCapacity"
"""The flex tier has no room. The same model at the standard tier may have."""

_MAX_TEXT = 2000
_HEADROOM_HEADERS = (
    ([("x-ratelimit-remaining-tokens", "x-ratelimit-limit-tokens")], "x-ratelimit-remaining-requests"),
    (
        [
            (f"anthropic-ratelimit-{tokens}-remaining", f"anthropic-ratelimit-{tokens}-limit")
            for tokens in ("tokens", "input-tokens", "output-tokens")
        ],
        "anthropic-ratelimit-requests-remaining",
    ),
)
_TOKENS_NEARLY_OUT = 0.02
_CODE = re.compile(r"[A-Za-z][A-Za-z_.]{0,63}")
_NUMBER = re.compile(r"[0-9]{1,12}(\.[0-9]{1,12})?")

_BY_STATUS = {
    **dict.fromkeys((400, 409, 413, 415, 422), "InvalidRequest"),
    **dict.fromkeys((401, 403, 407), "Unauthorized"),
    **dict.fromkeys((404, 410), "ModelNotFound"),
    **dict.fromkeys((408, 504), "Timeout"),
    **dict.fromkeys((503, 529), "Overloaded"),
    402: "OutOfCredit",
    429: "RateLimited",
}
_OUT_OF_CREDIT = (
    *("billing_error", "billing_hard_limit_reached", "billing_not_active", "credit_balance_exhausted"),
    *("enforced_spend_limit_reached", "insufficient_quota", "project_spend_limit_exceeded"),
    *("organization_spend_limit_exceeded", "organization_usage_limit_exceeded"),
)
# Proxies relay codes and wording from whichever provider stands behind them, so these hold for every type.
_BY_CODE = {
    **dict.fromkeys(_OUT_OF_CREDIT, "OutOfCredit"),
    **dict.fromkeys(("rate_limit_error", "rate_limit_exceeded", "slow_down"), "RateLimited"),
    "ServiceQuotaExceededException": "RateLimited",
    **dict.fromkeys(("flex_unavailable", "resource_unavailable", "capacity_exceeded"), NO_CAPACITY),
    **dict.fromkeys(("overloaded_error", "server_is_overloaded"), "Overloaded"),
    **dict.fromkeys(("authentication_error", "invalid_api_key", "API_KEY_INVALID"), "Unauthorized"),
    **dict.fromkeys(("model_not_found", "model_decommissioned", "DeploymentNotFound"), "ModelNotFound"),
    **dict.fromkeys(("context_length_exceeded", "exceed_context_size_error"), "ContextWindow"),
    **dict.fromkeys(("content_filter", "content_policy_violation", "invalid_prompt"), "Moderated"),
    "ResponsibleAIPolicyViolation": "Moderated",
}
# A 400 can quote the request. Wording that rests a rung must therefore open the message: else one
# caller's mistake could take the rung from everyone.
_BY_WORDING = (
    (re.compile(r"your credit balance is too low"), "OutOfCredit"),
    (re.compile(r"you have reached your specified (workspace )?api usage limits"), "OutOfCredit"),
    (
        re.compile(r"api key (not valid|expired)|please pass a valid api key|incorrect api key"),
        "Unauthorized",
    ),
    (
        re.compile(
            r"\S+ is not a valid model id|invalid model\b|model not (exist|found)|unknown model\b"
            r"|(the )?model \S+ (does not exist|is not supported\. supported models)"
            r"|the supported api model names|the provided model identifier is invalid"
            r"|invocation of model id \S+ with on-demand throughput"
        ),
        "ModelNotFound",
    ),
    (re.compile(r"could not finish the message"), RAN_INTO_CAP),
    (
        re.compile(
            r".*((prompt|input|all messages) is too long|context (length|window|limit|size)"
            r"|maximum (prompt|model) length|input token count.* exceeds|tokens, which exceeds the max)"
        ),
        "ContextWindow",
    ),
    (
        re.compile(r".*((not|n't) support (this )?tool|support tool use|tool choice requires)"),
        "ToolsUnsupported",
    ),
    (
        re.compile(r".*(support (the )?(image|vision|multimodal)|not a multimodal|image input)"),
        "ImagesUnsupported",
    ),
    (
        re.compile(r".*(only supported in v1/|not a chat model|not support (chat|embed)|pooling type)"),
        "ProtocolUnsupported",
    ),
    (re.compile(r".*(flagged|moderation)"), "Moderated"),
    (re.compile(r".*\b(previous response|item|file|conversation|thread)\b.* not found"), "InvalidRequest"),
    (
        re.compile(
            r".*(this model does(n't| not) support|not (support|enabled).* (with|for|by|on) this model"
            r"|invalid beta flag|for the .?anthropic-beta.? header)"
        ),
        "FeatureUnsupported",
    ),
)
# llama.cpp answers with a 500 or 501 where the request is at fault.
_MISFILED_AS_SERVER_ERRORS = (
    (re.compile(r"input \(\d+ tokens\) is too large"), "ContextWindow"),
    (re.compile(r"tool\w+ param requires --jinja"), "ToolsUnsupported"),
    (re.compile(r"image input is not supported"), "ImagesUnsupported"),
    (re.compile(r"audio input is not supported"), "FeatureUnsupported"),
    (re.compile(r"this server does not support"), "ProtocolUnsupported"),
    (re.compile(r"cannot use both |error: cannot make get request"), "InvalidRequest"),
)
_CALLERS_CODE = re.compile(r"invalid_|.*image|.*_policy|request_too_large|BadRequest")
_UNFIT = frozenset(
    {"ContextWindow", "ToolsUnsupported", "ImagesUnsupported", "FeatureUnsupported", "ProtocolUnsupported"}
)
_BEFORE_ANY_WORK = _UNFIT | {NO_CAPACITY, "RateLimited", "OutOfCredit", "Unauthorized", "ModelNotFound"}
_CALLERS = _UNFIT | {"InvalidRequest", "Moderated", RAN_INTO_CAP}

# After these the request may have reached the model, with only its answer lost. 522 and 524 are Cloudflare's,
# and 424 is Bedrock's word for a model that failed while it worked.
_ANSWER_LOST = frozenset({303, 408, 424, 499, 504, 522, 524})


@dataclass(frozen=True)
class Failure:
    reason: str
    message: str
    """Safe for status and Events: never the provider's free text, which can quote prompts and keys."""
    billing: Billing
    callers_fault: bool = False
    """The request caused it, so the rung stays in service."""
    retry_after: float | None = None
    code: str = ""
    """The provider's own word for it, which clients act on."""

    @property
    def free(self) -> bool:
        return self.billing is Billing.NOTHING

    @property
    def unfit(self) -> bool:
        """Whether another rung might take the very same request."""
        return self.reason in _UNFIT


class Complaint(NamedTuple):
    """An error body, whichever provider's shape it had."""

    codes: list[str]
    """The most specific first."""
    text: str
    status: int | None
    delay: float | None
    quotes_output: bool
    """Whether it holds an answer that the model wrote and the provider then rejected, as Groq's can."""


def complaint_in(document: object) -> Complaint:
    outer = as_object(document[0] if isinstance(document, list) and document else document)
    error = as_object(outer.get("error")) or outer
    details: Json = as_object(error.get("details"))
    for each in objects_in(error.get("details")):
        details = details | each
    words = (details.get("error_code"), details.get("reason"), *map(error.get, ("code", "type", "status")))
    words += (as_object(error.get("innererror") or error.get("inner_error")).get("code"),)
    text = as_text(error.get("message")) or as_text(outer.get("error")) or as_text(outer.get("detail"))
    text = text.removeprefix("The model returned the following errors: ")  # Bedrock
    # OpenRouter wraps the words of the host behind it.
    text = f"{text} {as_text(as_object(error.get('metadata')).get('raw'))}"
    return Complaint(
        codes=[word for word in map(as_text, words) if _CODE.fullmatch(word) and word != "error"],
        text=" ".join(text[:_MAX_TEXT].lower().split()),
        status=as_count(error.get("code")),
        delay=_number(as_text(details.get("retryDelay")).removesuffix("s")),
        quotes_output="failed_generation" in error,
    )


def classify(endpoint: Endpoint, status: int, headers: Mapping[str, str], body: bytes, now: float) -> Failure:
    """Judge an answer that is not 2xx."""
    complaint = complaint_in(parsed(endpoint.redact(body)))
    if _CODE.fullmatch(kind := headers.get("x-amzn-errortype", "").partition(":")[0]):
        complaint.codes.append(kind)
    wait = retry_after(headers, now)
    reason = _reason(status, complaint)
    billing = _billing(status, reason, complaint, _bills_rejections(endpoint, headers, complaint))
    return _failure(reason, f"HTTP {status}", complaint, billing, complaint.delay if wait is None else wait)


def failure_within(
    endpoint: Endpoint, error: bytes, after_output: bool, *, is_at_once: bool = True
) -> Failure:
    """Judge an error inside a 200 answer, by which time the model may have been at work.

    `is_at_once` is for the first event of a stream, which is how a provider that has sent its 200 says 500.
    """
    document = as_object(parsed(endpoint.redact(error)))
    complaint = complaint_in(document.get("response") or document)
    status = complaint.status or (400 if any(map(_CALLERS_CODE.match, complaint.codes)) else 500)
    reason = _reason(status, complaint)
    billing = _billing(status, reason, complaint, _bills_rejections(endpoint, {}, complaint))
    if after_output:
        billing = Billing.HOLD
    elif billing is not Billing.HOLD and reason not in _BEFORE_ANY_WORK:
        # The provider had accepted the request, so the model may have been reasoning in silence.
        billing = Billing.HOLD_IF_LATE if is_at_once and billing is not Billing.INPUT else Billing.HOLD
    return _failure(reason, "an error inside a 200 answer", complaint, billing, complaint.delay)


def bad_answer(message: str) -> Failure:
    return Failure("BadAnswer", message, Billing.HOLD)


def retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """Seconds to wait, as the provider says. The caller bounds it."""
    milliseconds, hint = _number(headers.get("retry-after-ms", "")), headers.get("retry-after", "")
    if milliseconds or (milliseconds == 0 and not hint):  # Azure sends 0 here beside a real wait in seconds.
        return milliseconds / 1000
    if (seconds := _number(hint)) is not None:
        return seconds
    date = parsedate_tz(hint)
    try:
        return max(mktime_tz(date) - now, 0.0) if date else None
    except (ValueError, OverflowError):
        return None


def headroom(headers: Mapping[str, str]) -> int | None:
    """Requests left by the rate-limit headers, or 0 if tokens are nearly out."""
    for of_tokens, requests_left in _HEADROOM_HEADERS:
        for tokens_left, token_limit in of_tokens:
            left = _number(headers.get(tokens_left, ""))
            if left is not None and left <= (_number(headers.get(token_limit, "")) or 0) * _TOKENS_NEARLY_OUT:
                return 0
        if (requests := _number(headers.get(requests_left, ""))) is not None:
            return int(requests)
    return None


def _reason(status: int, complaint: Complaint) -> str:
    if 300 <= status < 400:
        return "Redirect"
    if status in (413, 429) and complaint.text.startswith("request too large for"):  # No wait would help.
        return "ContextWindow"
    if coded := next((_BY_CODE[code] for code in complaint.codes if code in _BY_CODE), None):
        return coded
    wordings = _BY_WORDING if status in (400, 403, 404, 413, 422) else ()
    for wording, reason in _MISFILED_AS_SERVER_ERRORS if status in (500, 501) else wordings:
        if wording.match(complaint.text):
            return reason
    return _BY_STATUS.get(status, "ServerError")


def _billing(status: int, reason: str, complaint: Complaint, bills_rejections: bool) -> Billing:
    if status in _ANSWER_LOST or reason == RAN_INTO_CAP or complaint.quotes_output:
        return Billing.HOLD
    if bills_rejections and status not in (413, 429) and reason in ("Moderated", "ContextWindow"):
        return Billing.INPUT
    return Billing.HOLD_IF_LATE if status >= 500 and reason not in _BEFORE_ANY_WORK else Billing.NOTHING


def _bills_rejections(endpoint: Endpoint, headers: Mapping[str, str], complaint: Complaint) -> bool:
    return endpoint.backend.bills_rejections or azure.is_behind(endpoint.base_url, headers, complaint.codes)


def _failure(reason: str, what: str, complaint: Complaint, billing: Billing, wait: float | None) -> Failure:
    code = complaint.codes[0] if complaint.codes else ""
    return Failure(reason, f"{what} ({code})" if code else what, billing, reason in _CALLERS, wait, code)


def _number(text: str) -> float | None:
    return float(text) if text and _NUMBER.fullmatch(text.strip()) else None
