"""OpenAI Responses."""

import re
from typing import Any

from boundedrun.providers.errors import BadRequest
from boundedrun.providers.jsonio.lenient import Json, as_object, as_text, objects_in
from boundedrun.providers.protocols import sse
from boundedrun.providers.protocols.base import Meter, Protocol, Tally, ToolUse, joined_text, trailing
from boundedrun.providers.protocols.usage import openai_usage

_CLIENT_TOOLS = (
    *("function", "custom", "namespace", "local_shell", "apply_patch"),
    *("computer", "computer_use_preview"),
)
# Codex begins each tool result with an id and a time, which would hide a loop.
_CODEX_STAMPS = re.compile(r"(Chunk ID: \w+\n)?Wall time: [\d.]+ seconds\n")
_LEAST_CAP = 16
_MODELS_WITH_NO_CHAT = re.compile(r"codex|-pro\b")
_REFUSED = {
    "background": "background mode goes on spending after it has answered: leave `background` out",
    "prompt": "a saved `prompt` can hold tools whose cost has no bound: send `instructions` instead",
}


def _has_output(item: Json, counts_input: bool) -> bool:
    """OpenAI counts the input, but no output, where the cap cut the reasoning off before it had any text."""
    if item.get("type") == "message" or (item.get("type") == "reasoning" and counts_input):
        return bool(joined_text(item.get("content")) or joined_text(item.get("summary")))
    return True


def _note(tally: Tally, response: Json) -> None:
    output = objects_in(response.get("output"))
    tally.truncated = as_object(response.get("incomplete_details")).get("reason") == "max_output_tokens"
    tally.errored |= bool(response.get("error")) or response.get("status") in ("failed", "cancelled")
    tally.usage = openai_usage(response, "input_tokens", "output_tokens")
    counts_input = tally.usage is not None and tally.usage.input_tokens > 0
    tally.spoke |= any(_has_output(item, counts_input) for item in output)
    tally.stored = [as_text(each.get("id")) for each in (response, *output)]


class ResponsesMeter(Meter):
    marks = (re.compile(rb"response\.(?:completed|incomplete|failed)"), re.compile(rb"error"))

    def see(self, event: Json) -> None:
        tally, kind = self.tally, as_text(event.get("type"))
        if kind in ("response.completed", "response.incomplete", "response.failed"):
            _note(tally, as_object(event.get("response")))
            tally.errored |= kind == "response.failed"
            tally.finished = not tally.errored
            tally.opened |= tally.finished
        elif kind == "error" or event.get("error"):
            tally.errored = True
        elif kind.endswith(".delta"):
            tally.opened = tally.spoke = True
        elif kind == "response.output_item.added":  # Reasoning can go on for minutes with no delta.
            tally.opened |= as_object(event.get("item")).get("type") != "message"


class Responses(Protocol):
    name = "responses"
    route = "/responses"
    count_route = "/responses/input_tokens"
    takes_cache_key = True
    count_fields = (
        *("input", "instructions", "tools", "tool_choice", "parallel_tool_calls"),
        *("conversation", "previous_response_id", "reasoning", "text", "truncation"),
    )
    conversation = "input"
    cap_fields = ("max_output_tokens",)
    unbounded_fields = ("context_management", "multi_agent")
    refused_fields = _REFUSED
    reports_overflow_as_event = True  # Codex shortens its conversation on that event, and gives up on a 400.
    # OpenAI's SDK raises on any event that comes before `response.created`.
    keepalive_once_opened = sse.event("keepalive", {"type": "keepalive"})
    meter = ResponsesMeter

    def is_better_than_chat(self, body: Json, cap: int | None, model: str, *, is_plain_chat: bool) -> bool:
        is_needed = not is_plain_chat or bool(_MODELS_WITH_NO_CHAT.search(model))
        return is_needed and (cap or _LEAST_CAP) >= _LEAST_CAP

    def error_event(self, code: str, message: str) -> bytes:
        error = {"code": code, "message": message}
        response = {"id": "resp_failed", "object": "response", "status": "failed", "output": []}
        # Codex reads the first event. The official SDK hands that to its caller, and raises on the second.
        failed = {"type": "response.failed", "sequence_number": 0, "response": response | {"error": error}}
        raised = {"type": "error", "sequence_number": 0, **error, **self._error(500, code, message)}
        return sse.event("response.failed", failed) + sse.event("error", raised)

    def tally(self, answer: Json) -> Tally:
        pending = answer.get("status") in ("queued", "in_progress")
        tally = Tally(finished=isinstance(answer.get("output"), list) and not pending)
        if not pending:
            _note(tally, answer)
        return tally

    def _text(self, answer: Json) -> str:
        messages = [item for item in objects_in(answer.get("output")) if item.get("type") == "message"]
        return "".join(joined_text(message.get("content")) for message in messages)

    def check(self, body: Json) -> None:
        if not isinstance(body.get("input"), str | list | None):
            raise BadRequest("`input` must be a string or a list")

    def tool_holders(self, body: Json) -> list[Json]:
        items = body.get("input")
        if not isinstance(items, list):
            return [body]
        places = [at for at, item in enumerate(items) if type(item) is dict and "tools" in item]
        copies = {at: dict(items[at]) for at in places if items[at].get("type") != "mcp_list_tools"}
        if copies:
            body["input"] = [copies.get(at, item) for at, item in enumerate(items)]
        return [body, *copies.values()]

    def runs_on_client(self, tool: Json) -> bool:
        if tool.get("type") == "shell":
            return as_object(tool.get("environment")).get("type") in (None, "local")
        return tool.get("type") in _CLIENT_TOOLS or tool.get("execution") == "client"

    def tool_use(self, items: list[Any]) -> ToolUse:
        results = trailing(items, len(items), lambda item: as_text(item.get("type")).endswith("_output"))
        turn = trailing(items, len(items) - len(results), _is_models)
        calls = [item for item in turn if as_text(item.get("type")).endswith("_call")]
        return (
            [(as_text(call.get("name")) or call["type"], _arguments(call)) for call in calls],
            [_outcome(result.get("output")) for result in results],
        )

    def continues(self, body: Json) -> str | None:
        if body.get("conversation"):  # Others may have added to it.
            return ""
        return as_text(body["previous_response_id"]) if body.get("previous_response_id") else None


def _is_models(item: Json) -> bool:
    return item.get("role") == "assistant" or as_text(item.get("type")).endswith(("_call", "reasoning"))


def _outcome(output: object) -> object:
    return _CODEX_STAMPS.sub("", output, count=1) if isinstance(output, str) else output


def _arguments(call: Json) -> object:
    return next(filter(None, map(call.get, ("arguments", "input", "action", "operation"))), None)
