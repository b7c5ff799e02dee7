"""What every protocol provides, with OpenAI's ways as the default."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import orjson

from boundedrun.providers.bounds.survey import Survey
from boundedrun.providers.errors import BadRequest
from boundedrun.providers.jsonio.lenient import Json, as_count, as_object, as_text, objects_in, parsed
from boundedrun.providers.protocols import hosted_tools, sse
from boundedrun.providers.protocols.usage import Usage

QUOTA_CODE = "insufficient_quota"
MAX_CHOICES = 128

# Routers and local servers read these on every route: other models, paid extras, and ways around the cap.
_UNBOUNDED_ANYWHERE = (
    *("models", "fallbacks", "route", "plugins"),
    *("n_predict", "n_cmpl", "max_new_tokens", "best_of", "use_beam_search", "chat_template"),
)
_REFUSED_ANYWHERE = {
    "preset": "a `preset` can hold models and tools whose cost has no bound: send its prompt and settings",
    "data_sources": f"`data_sources` is a search whose cost has no bound. {hosted_tools.ADVICE}",
}
_CAP_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
# Headers with these words choose who pays, or whose data is read.
_ACCOUNT_HEADER = re.compile("workspace|organization|profile|project|account|billing|key|token|auth")

ToolUse = tuple[list[tuple[str, object]], list[object]]
"""Calls as name and arguments, and their results."""


class Options(NamedTuple):
    """The parts of a request that the gateway decides afresh for each rung."""

    model: str
    stream: bool
    cap: int | None


@dataclass
class Tally:
    """What an answer has shown so far."""

    opened: bool = False
    spoke: bool = False
    """Whether it holds output that must have cost tokens."""
    finished: bool = False
    truncated: bool = False
    errored: bool = False
    usage: Usage | None = None
    stored: list[str] = field(default_factory=list)
    """Ids by which a later request can refer to it: its own, then those of its items."""


class Meter(ABC):
    """Follows one streamed answer."""

    marks: ClassVar[tuple[re.Pattern[bytes], ...]]
    """Once output has begun, only events that hold one of these are parsed. A match may be mere text.

    Separate patterns that each open with plain text are searched several times faster than one with choices.
    """

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self.needs_every_event = False

    @abstractmethod
    def see(self, event: Json) -> None: ...

    def end(self, *, announced: bool) -> None:  # noqa: B027
        """The stream is over: by `[DONE]` if announced. This matters only where no event marks the end."""


class Protocol(ABC):
    name: ClassVar[str]
    route: ClassVar[str]
    count_route: ClassVar[str] = ""
    count_fields: ClassVar[tuple[str, ...]] = ()
    counts_only_text: ClassVar[bool] = False
    """Whether its free count may be too low for images, sound and signed reasoning."""
    conversation: ClassVar[str] = "messages"
    cap_fields: ClassVar[tuple[str, ...]] = ()
    """The names of the output cap, the newest first. Where there are several, a provider reads only one."""
    least_cap: ClassVar[int] = 1
    unbounded_fields: ClassVar[tuple[str, ...]] = ()
    refused_fields: ClassVar[dict[str, str]] = {}
    """Unbounded fields without which the answer would be worthless, and what to tell the client."""
    bulk_fields: ClassVar[tuple[str, ...]] = ("messages", "input", "tools", "system", "instructions")
    tier_field: ClassVar[str] = "service_tier"
    own_headers: ClassVar[dict[str, str]] = {}
    forwarded_prefix: ClassVar[str] = "openai-beta"
    """Only those of a client's headers whose names begin with this reach the provider."""
    reports_overflow_as_event: ClassVar[bool] = False
    has_cheaper_tiers: ClassVar[bool] = True
    takes_cache_key: ClassVar[bool] = False
    turns_open_with_thinking: ClassVar[bool] = False
    """Whether a request with a thinking budget must show the thinking that its open tool turn began with."""
    keepalive: ClassVar[bytes] = b": keep-alive\n\n"
    """Clients ignore this between any two events of a stream, and before the first."""
    keepalive_once_opened: ClassVar[bytes] = b""
    """To send as well after the first event, for clients whose idle timers count only events."""
    survey: ClassVar[type[Survey]] = Survey
    meter: ClassVar[type[Meter] | None] = None
    generates: ClassVar[bool] = True
    is_served: ClassVar[bool] = True
    """Whether the gateway offers it to clients at `path`. Gemini has routes of its own."""

    def is_better_than_chat(self, body: Json, cap: int | None, model: str, *, is_plain_chat: bool) -> bool:
        """For a model that does best in this protocol: whether this request of a client's gains by it too."""
        return True

    def route_for(self, model: str, stream: bool) -> str:
        return self.route

    def headers(self, client_headers: Mapping[str, str]) -> dict[str, str]:
        headers = {"content-type": "application/json", **self.own_headers}
        for name, value in client_headers.items():
            name = name.lower()
            is_wanted = name.startswith(self.forwarded_prefix) and not _ACCOUNT_HEADER.search(name)
            if is_wanted and value.isascii() and value.isprintable():
                repeated = name.endswith("-beta") and name in headers
                headers[name] = f"{headers[name]},{value}" if repeated else value
        return headers

    def take_options(self, body: Json) -> Options:
        """Check a client's request, and take the model and the cap out of it. Raises BadRequest."""
        role = body.pop("model", None)
        if not role or not isinstance(role, str):
            raise BadRequest("`model` must be the name of a role")
        if not isinstance(body.get("stream"), bool | None):
            raise BadRequest("`stream` must be true or false")
        if not isinstance(body.get("stream_options"), dict | None):
            raise BadRequest("`stream_options` must be an object")
        self.check(body)
        caps = [whole_number(key, body.pop(key, None), self.least_cap) for key in self.cap_fields]
        cap = min((cap for cap in caps if cap is not None), default=None)
        return Options(role, self.generates and bool(body.get("stream")), cap)

    def put_options(self, settings: Json, options: Options, cap_field: str) -> None:
        # These go last, because a server that ignores the case of keys takes the last spelling.
        settings["model"] = options.model
        if cap_field:
            settings[cap_field] = options.cap

    def choices(self, body: Json) -> int:
        """How many answers the request asks for. Raises BadRequest."""
        choices = whole_number("n", body.get("n"), 1) or 1
        if choices > MAX_CHOICES:
            raise BadRequest(f"`n` must be at most {MAX_CHOICES}")
        return choices

    def tools_of(self, body: Json) -> list[Json]:
        return objects_in(body.get("tools"))

    def has_format(self, settings: Json) -> bool:
        wanted = (
            settings.get("response_format")
            or settings.get("output_format")
            or as_object(settings.get("output_config") or settings.get("text")).get("format")
        )
        return bool(wanted) and as_object(wanted).get("type") != "text"

    def temperature(self, body: Json) -> object:
        return body.get("temperature")

    def count_answer(self, tokens: int) -> Json:
        return {"object": "response.input_tokens", "input_tokens": tokens}

    def hides_usage(self, settings: Json) -> bool:
        """Whether the stream's usage event comes only because we asked, so the client does not expect it."""
        return False

    @property
    def path(self) -> str:
        return f"/v1{self.route}"

    def error_body(self, status: int, code: str, message: str) -> bytes:
        return orjson.dumps(self._error(status, code, message))

    def error_event(self, code: str, message: str) -> bytes:
        """Ends a stream so that the client cannot take it for a clean finish."""
        return sse.event("error", self._error(500, code, message))

    def _error(self, status: int, code: str, message: str) -> Json:
        usual = _ERROR_TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
        kind = code if code == QUOTA_CODE else usual
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def prompt(self, role: str, text: str, cap: int) -> bytes:
        messages = [{"role": "user", "content": text}]
        return orjson.dumps({"model": role, self.conversation: messages, self.cap_fields[0]: cap})

    def text(self, reply: bytes) -> str:
        return self._text(as_object(parsed(reply)))

    def _text(self, answer: Json) -> str:
        return ""

    @abstractmethod
    def tally(self, answer: Json) -> Tally:
        """Judge a whole answer. It is unfinished if it does not have this format's shape."""

    def check(self, body: Json) -> None:
        """Raise BadRequest unless the conversation has a shape that can be measured."""
        if not isinstance(body.get(self.conversation), list):
            raise BadRequest(f"`{self.conversation}` must be a list")

    def confine(self, body: Json) -> list[str]:
        """Remove from `body` what has no bound, and name it. Raise BadRequest if the call needs it."""
        for key, why in (_REFUSED_ANYWHERE | self.refused_fields).items():
            if body.get(key):
                raise BadRequest(why)
        hosted = hosted_tools.remove(body, self.tool_holders(body), self.runs_on_client)
        unread_caps = [key for key in _CAP_FIELDS if key not in self.cap_fields]
        keys = (*_UNBOUNDED_ANYWHERE, *self.unbounded_fields, *unread_caps)
        return [key for key in keys if key in body and body.pop(key) not in (None, [])] + hosted

    def tool_holders(self, body: Json) -> list[Json]:
        """The objects that have a list of `tools` on offer, made safe to change.

        Later requests share the items of this one's lists, so such an item is replaced by a copy.
        """
        return [body]

    def runs_on_client(self, tool: Json) -> bool:
        return tool.get("type") in (None, "function", "custom")

    def tool_use(self, items: list[Any]) -> ToolUse:
        """The calls and results with which the conversation ends."""
        return [], []

    def continues(self, body: Json) -> str | None:
        """The id of the stored answer that the request goes on from; empty if it has no such id."""
        return None


def whole_number(key: str, value: object, least: int) -> int | None:
    if value is None:
        return None
    number = as_count(int(value) if isinstance(value, float) and value.is_integer() else value)
    if number is None or number < least:
        raise BadRequest(f"`{key}` must be a whole number, {least} or more")
    return number


def trailing(items: list[Any], end: int, wanted: Callable[[Json], bool]) -> list[Json]:
    """The unbroken run of wanted items that ends just before `end`."""
    start = end
    while start and wanted(as_object(items[start - 1])):
        start -= 1
    return [as_object(item) for item in items[start:end]]


def joined_text(blocks: object) -> str:
    if isinstance(blocks, str):
        return blocks
    return "".join(as_text(each.get("text")) for each in objects_in(blocks))
