"""A request body in one protocol, with its bulk written out once however often it is sent."""

from typing import Any

import orjson

from boundedrun.providers.beginning import Head
from boundedrun.providers.errors import BadRequest
from boundedrun.providers.jsonio.lenient import Json, as_text, without
from boundedrun.providers.pricing.prices import Terms
from boundedrun.providers.pricing.rates import STANDARD
from boundedrun.providers.protocols import Protocol

_BYTES_PER_TOKEN = 4
_FRAMING_BYTES = 16
_USUAL_IMAGE_TOKENS = 1000
_PLAIN_TIERS = ("default", "standard", "standard_only", "scale")


class Payload:
    """Holds no model and no cap. Neither it nor `body` is changed until it is released."""

    def __init__(self, protocol: Protocol, body: Json, head: Head | None = None) -> None:
        self.protocol = protocol
        self.body = body
        self.settings = without(body, *protocol.bulk_fields)
        ready = (
            {key: text for key, text in head.written.items() if head.has(key, body.get(key))} if head else {}
        )
        try:
            bulk = {
                key: ready.get(key) or orjson.dumps(body[key]) for key in protocol.bulk_fields if key in body
            }
            self.size = len(orjson.dumps(self.settings)) + sum(map(len, bulk.values()))
        except orjson.JSONEncodeError:
            raise BadRequest("the request is nested more than 254 levels deep") from None
        self._bulk = bulk
        conversation = body.get(protocol.conversation)
        self.items: list[Any] = conversation if isinstance(conversation, list) else [conversation]
        self.tools = protocol.tools_of(body)
        beginning = head.beginning if head and protocol.conversation in ready else None
        self.review = beginning.review if beginning else None
        self.survey, surveyed = beginning.survey() if beginning else (protocol.survey(), 0)
        self.survey.walk_request(body, self.items[surveyed:], self.tools)

    def encode(self, settings: Json) -> bytes:
        return orjson.dumps({key: orjson.Fragment(value) for key, value in self._bulk.items()} | settings)

    def opening(self, fields: tuple[str, ...], size: int) -> bytes:
        """The first bytes of these bulk fields, written one after the other."""
        return b"".join(self._bulk.get(key, b"")[:size] for key in fields)[:size]

    def release(self) -> None:
        """Frees the bulk, which takes several times its bytes. Only the settings are of use afterwards."""
        self.body.clear()
        self.items, self.tools, self._bulk, self.review = [], [], {}, None
        self.survey.inline_images, self.survey.unsized_parts = [], []

    def estimate(self) -> int:
        """A likely count of the input tokens. The true count may be higher."""
        survey = self.survey
        text = self.size - survey.image_bytes - survey.opaque_bytes - _FRAMING_BYTES * len(self.items)
        return max(text // _BYTES_PER_TOKEN, 1) + survey.images * _USUAL_IMAGE_TOKENS

    def terms(self) -> Terms:
        settings = self.settings
        tier = as_text(settings.get(self.protocol.tier_field))
        return Terms(
            tier=STANDARD if tier in _PLAIN_TIERS else "" if tier == "auto" else tier,
            region=as_text(settings.get("inference_geo")),
            caching=self.survey.caching,
            audio=self.survey.audio or bool(settings.get("audio")),
        )

    @property
    def has_format(self) -> bool:
        """Whether the answer must follow a format, which providers explain to the model in the prompt."""
        return self.protocol.has_format(self.settings)
