"""Puts an answer together from the bytes that its client was sent."""

from boundedrun.providers.jsonio.lenient import Json, as_object, as_text, objects_in, parsed
from boundedrun.providers.plain_text import messages
from boundedrun.providers.protocols import sse

_MOST_CALLS = 256


class AnswerText:
    """Of several choices it keeps the first."""

    def __init__(self) -> None:
        self._items: list[Json] = []
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: dict[str, tuple[str, list[str]]] = {}
        self._room = messages.LONGEST_TEXT

    def take_whole(self, body: bytes) -> None:
        """An answer from the gateway's cache may be a whole stream."""
        answer = parsed(body)
        if not isinstance(answer, dict):
            self.feed(body)
        elif "output" in answer:
            self._items += objects_in(answer["output"])
        elif choices := objects_in(answer.get("choices") or answer.get("candidates")):
            said = as_object(choices[0].get("message") or choices[0].get("content"))
            self._items.append(said | {"role": "assistant"})
        else:
            self._items.append({"role": "assistant", "content": answer.get("content")})

    def feed(self, events: bytes) -> None:
        for data in sse.payloads(events):
            if self._room > 0:
                self._see(as_object(parsed(data)), len(data))

    def messages(self) -> list[Json]:
        calls: list[Json] = [
            {"function": {"name": name, "arguments": "".join(parts) or {}}}
            for name, parts in self._calls.values()
        ]
        text = "".join(self._text) + ("" if self._room > 0 else "[the rest is not kept]")
        streamed = {
            "role": "assistant",
            "reasoning": "".join(self._reasoning),
            "content": text,
            "tool_calls": calls,
        }
        said = messages.of_items([*self._items, streamed])
        messages.fit(said, 2 * messages.LONGEST_TEXT)
        return said

    def _see(self, event: Json, size: int) -> None:
        kind, delta = event.get("type"), as_object(event.get("delta"))
        if kind == "response.output_text.delta":
            self._add(self._text, event.get("delta"))  # in case the stream is cut before the whole item
        elif kind == "response.output_item.done":
            self._items.append(as_object(event.get("item")))
            self._room -= size - sum(map(len, self._text))
            self._text.clear()
        elif kind == "content_block_start":
            self._see_call(event.get("index"), as_object(event.get("content_block")).get("name"), "")
        elif kind == "content_block_delta":
            self._add(self._text, delta.get("text"))
            self._add(self._reasoning, delta.get("thinking"))
            self._see_call(event.get("index"), None, delta.get("partial_json"))
        for choice in objects_in(event.get("choices") or event.get("candidates")):
            if not choice.get("index"):
                self._see_chat(as_object(choice.get("delta")))
                self._see_gemini(objects_in(as_object(choice.get("content")).get("parts")))

    def _see_chat(self, delta: Json) -> None:
        self._add(self._text, delta.get("content") or delta.get("refusal"))
        self._add(self._reasoning, delta.get("reasoning_content") or delta.get("reasoning"))
        for call in objects_in(delta.get("tool_calls")):
            function = as_object(call.get("function"))
            self._see_call(call.get("index", call.get("id")), function.get("name"), function.get("arguments"))

    def _see_gemini(self, parts: list[Json]) -> None:
        for part in parts:
            self._add(self._reasoning if part.get("thought") else self._text, part.get("text"))
            for message in (
                messages.of_item({"role": "model", "parts": [part]}) if "functionCall" in part else ()
            ):
                for call in message["calls"]:
                    self._see_call(len(self._calls), call["name"], call["arguments"])

    def _see_call(self, index: object, name: object, arguments: object) -> None:
        if as_text(name) and len(self._calls) < _MOST_CALLS:
            self._calls.setdefault(str(index), (as_text(name), []))
        if call := self._calls.get(str(index)):
            self._add(call[1], arguments)

    def _add(self, pieces: list[str], piece: object) -> None:
        if text := as_text(piece):
            pieces.append(text)
            self._room -= len(text)
