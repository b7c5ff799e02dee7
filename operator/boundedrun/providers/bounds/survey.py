"""Finds what a conversation holds besides text: whatever its bytes do not bound, or that changes its rate."""

import re
from dataclasses import dataclass, field
from typing import Any, Self

import orjson

from boundedrun.providers.bounds import media
from boundedrun.providers.jsonio.lenient import Json, as_object, as_text, objects_in, plain
from boundedrun.providers.pricing.rates import Caching

# Chat, Responses and Messages never give one name two meanings, so one walk serves them all.
_TEXT = frozenset(("text", "input_text", "output_text", "tool_use", "function_call"))
_CLIENT_CALLS = ("custom_tool", "computer", "shell", "local_shell", "apply_patch", "tool_search", "clock")
_HOSTED_RESULTS = ("tool_search", "code_execution", "bash_code_execution", "advisor", "mcp", "web_fetch")
# These carry all that the model sees of them, apart from the parts that they hold.
_SELF_CONTAINED = frozenset(
    (
        *("message", "refusal", "content", "search_result", "tool_result", "function_call_output"),
        *("thinking", "redacted_thinking", "reasoning", "reasoning_text", "summary_text", "compaction"),
        *("compaction_summary", "compaction_trigger", "configuration_update", "fallback", "browser_state"),
        *("additional_tools", "tool_removal", "tool_search_output", "tool_search_tool_search_result"),
        *("current_time_reminder", "reasoning_deadline", "reference", "server_tool_use"),
        *("mcp_tool_use", "mcp_tool_listing", "mcp_call", "mcp_list_tools"),
        *("mcp_approval_request", "mcp_approval_response", "advisor_result"),
        *("code_execution_result", "bash_code_execution_result"),
        *(f"{tool}_call{end}" for tool in _CLIENT_CALLS for end in ("", "_output")),
        *(f"{tool}_tool_result{end}" for tool in _HOSTED_RESULTS for end in ("", "_error")),
    )
)
_UNTYPED_TEXT = frozenset(("type", "text", "content", "stdout", "stderr", "outcome", "cache_control"))
_IMAGES = ("image", "image_url", "input_image", "computer_screenshot")
_SOUND_KEYS = ("audio", "audio_url", "input_audio")
# Some servers go by a part's keys, whatever its type says.
_MEDIA_KEYS = frozenset(
    (
        *("image_url", "image", "images", "video", "videos", "video_url", "input_video", *_SOUND_KEYS),
        *("file", "file_id", "file_ids", "file_url", "file_data", "document_url", "attachments"),
    )
)
_STORAGE = re.compile(
    rb'(?i)(?<!\\)"((?:(?:gs|s3)://|https?://[^/"]*(?:generativelanguage|storage\.cloud\.google)\.)[^"]*)"'
)
_SENTENCE_ENDS = ".!?\n\u3002\uff01\uff1f"


@dataclass
class Survey:
    images: int = 0
    image_bytes: int = 0
    inline_images: list[str] = field(default_factory=list)
    measured_tokens: int = 0
    """The cost of the media that have been measured, and that `images` and `unsized` no longer cover."""
    linked_images: bool = False
    """Images that the provider fetches, so that nothing here shows them to be images."""
    opaque_bytes: int = 0
    """Encrypted reasoning, audio and inline files, whose length says little of their likely count."""
    audio: bool = False
    unsized: str = ""
    """Names the first part that only the context window bounds: a document, a video, or anything unknown."""
    unsized_parts: list[Json] = field(default_factory=list)
    links: bool = False
    """Files that the provider fetches, which may differ from one fetch to the next."""
    references: list[str] = field(default_factory=list)
    """Cloud storage and cached content, which the provider would read with the gateway's rights."""
    citable_passages: int = 0
    """The provider numbers each sentence of a document that may be cited."""
    stored_items: list[str] = field(default_factory=list)
    loaded_tools: list[str] = field(default_factory=list)
    """The names of deferred tools whose definitions the provider inserts here."""
    added_tools: list[Json] = field(default_factory=list)
    """Tools defined in mid-conversation."""
    caching: Caching = Caching.NONE

    def copy(self) -> Self:
        fields: Json = {name: each[:] if type(each) is list else each for name, each in vars(self).items()}
        return type(self)(**fields)

    def walk_request(self, body: Json, items: list[Any], tools: list[Json]) -> None:
        self.walk(items)
        self.walk(objects_in(body.get("system")) + objects_in(body.get("instructions")))
        for marked in (body, *tools):
            if "cache_control" in marked:
                self.note_mark(marked["cache_control"])
        self.note_mark(body.get("prompt_cache_options"))
        google = as_object(as_object(body.get("extra_body")).get("google"))
        for cached in filter(None, map(google.get, ("cached_content", "cachedContent"))):
            self.references.append(as_text(cached))
            self._note_unsized("`cached_content`", {})

    def walk(self, blocks: list[Any]) -> None:
        for block in blocks:
            if type(block) is not dict:
                continue
            if len(block) == 2 and type(block.get("content")) is str and "role" in block:
                continue
            if "cache_control" in block:
                self.note_mark(block["cache_control"])
            kind = as_text(block.get("type")) or ("message" if "role" in block else "")
            if kind in _IMAGES or (not _MEDIA_KEYS.isdisjoint(block) and any(map(block.get, _MEDIA_KEYS))):
                self._note_media(kind, block)
            elif kind in _TEXT:
                continue
            elif kind not in ("message", "tool_result"):
                self._note(kind, block)
            inner = block.get("content") or block.get("output")
            if type(inner) is list:
                self.walk(inner)
            elif type(inner) is dict:
                self.walk([inner])

    def note_mark(self, mark: object) -> None:
        if isinstance(mark, dict):
            short = mark.get("ttl") in (None, "5m", "30m")
            self.caching = max(self.caching, Caching.SHORT if short else Caching.LONG)

    def note_inline_image(self, encoded: str) -> None:
        self.image_bytes += len(encoded)
        self.inline_images.append(encoded)

    def _note(self, kind: str, block: Json) -> None:
        source = as_object(block.get("source"))
        self.walk(objects_in(block.get("tool_changes")) + objects_in(block.get("tool_references")))
        if as_object(block.get("citations")).get("enabled"):
            text = as_text(source.get("data"))
            self.citable_passages += 1 + sum(map(text.count, _SENTENCE_ENDS))
        if kind in _SELF_CONTAINED and (signature := signature_of(block)):
            self.opaque_bytes += len(signature)
        elif kind in ("item_reference", "reasoning", "") and block.get("id"):
            self.stored_items.append(as_text(block["id"]))
        elif kind == "tool_reference":
            self.loaded_tools.append(as_text(block.get("tool_name")))
        elif kind == "tool_addition":
            self.loaded_tools.append(as_text(as_object(block.get("tool")).get("name")))
            if definition := as_object(as_object(block.get("tool")).get("definition")):
                self.added_tools.append(definition)
        elif kind == "document" and source.get("type") in ("text", "content"):
            self.walk([source])
        elif kind not in _SELF_CONTAINED and (kind or not _UNTYPED_TEXT.issuperset(block)):
            self._note_unsized(f"a part of type `{plain(kind)}`", block)

    def _note_media(self, kind: str, block: Json) -> None:
        carriers = {key for key in _MEDIA_KEYS.intersection(block) if block[key]}
        sound = as_object(block.get("input_audio"))
        self.audio |= not carriers.isdisjoint(_SOUND_KEYS)
        if kind in _IMAGES or "image_url" in carriers:
            self.images += 1
            if carriers <= {"image_url", "file_id"} and self._note_image(block):
                return
            self._note_unsized("an image part that holds no known kind of image", block)
            return
        if carriers == {"input_audio"}:
            data = as_text(sound.get("data"))
            if media.is_plain_sound(sound.get("format"), data):
                self.opaque_bytes += len(data)
                return
        self._note_unsized(f"a part of type `{plain(kind)}`", block)

    def _note_image(self, block: Json) -> bool:
        """False if it may be something else."""
        source, link = as_object(block.get("source")), block.get("image_url")
        data = as_text(source.get("data"))
        link = as_text(as_object(link).get("url") or link or source.get("url"))
        if data and (link or not media.is_image(as_text(source.get("media_type")), data)):
            return False
        if link and not media.is_image_link(link):
            return False
        if data or media.is_inline(link):
            self.note_inline_image(data or link)
        else:
            self.image_bytes += len(link)
            self.linked_images = True
        return bool(data or link or block.get("file_id") or source.get("file_id"))

    def _note_unsized(self, what: str, block: Json) -> None:
        written = orjson.dumps(block)
        self.unsized = self.unsized or what
        self.unsized_parts.append(block)
        self.references += [found.decode() for found in _STORAGE.findall(written)]
        self.links |= b"://" in written
        self.opaque_bytes += len(written)


def signature_of(block: Json) -> str:
    """What ties a piece of reasoning to the model that wrote it."""
    redacted = block.get("data") if block.get("type") == "redacted_thinking" else None
    return as_text(block.get("signature") or block.get("encrypted_content") or redacted)
