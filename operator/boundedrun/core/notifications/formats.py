"""One piece of news, as the body and headers that each type of recipient takes."""

import base64
import hmac

import orjson

from boundedrun.api.fields import Json, show_time
from boundedrun.api.units import clip
from boundedrun.core.notifications.news import News

_HEADLINES = {"Exhausted": "is exhausted", "NearLimit": "is near a limit", "Succeeded": "has succeeded"}
_SLACK_HEADER_CHARACTERS = 150
_SLACK_SECTION_CHARACTERS = 3000
_ENCODED_KEY = "whsec_"


def for_slack(news: News) -> bytes:
    """Everything is in blocks that Slack does not parse, so no text can mention anyone or hide a link."""
    noun = "Batch" if news.kind == "BoundedBatch" else "Run"
    headline = f"{noun} {news.namespace}/{news.name} {_HEADLINES[news.event]}"
    paragraphs = [f"{news.reason}\nSpent: {news.spent}"]
    if details := news.details:
        paragraphs = [f"{news.reason}: {details.message}\nSpent: {news.spent}"]
        paragraphs += [f"Goal: {details.goal}"] if details.goal else []
        lists = {"Done": details.done, "Remaining": details.remaining}
        paragraphs += ["\n• ".join([title, *items]) for title, items in lists.items() if items]
    command = {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": news.next}]}
    blocks = [
        _block("header", clip(headline, _SLACK_HEADER_CHARACTERS)),
        *(_block("section", clip(text, _SLACK_SECTION_CHARACTERS)) for text in paragraphs),
        {"type": "rich_text", "elements": [command]},
    ]
    # Slack shows `text` on a locked phone. It is parsed, but holds only Kubernetes names and our own words.
    return orjson.dumps({"text": f"{headline}: {news.reason}", "blocks": blocks})


def _block(kind: str, text: str) -> Json:
    return {"type": kind, "text": {"type": "plain_text", "text": text, "emoji": False}}


def for_webhook(news: News) -> bytes:
    data = {key: value for key, value in news.to_json().items() if key not in ("event", "at")}
    return orjson.dumps({"type": news.event, "timestamp": show_time(news.at), "data": data})


def signature_headers(message_id: str, body: bytes, key: str, now: float) -> dict[str, str]:
    """Follows Standard Webhooks, so that its libraries can check a message."""
    secret = key.encode()
    if key.startswith(_ENCODED_KEY):
        secret = base64.b64decode(secret[len(_ENCODED_KEY) :])
    signature = hmac.digest(secret, f"{message_id}.{int(now)}.".encode() + body, "sha256")
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now)),
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
