"""What the gateways and the operator send to the history service.

Times are seconds since 1970, and money is in 10^-12 dollars. The service ignores a field that it does not
know, and a new field needs a default, because senders and the service are upgraded at different moments.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from boundedrun.api.fields import Json, Metadata

Count = Annotated[int, Field(ge=-(2**62), le=2**62)]


@dataclass
class RunRef:
    uid: str
    namespace: str
    name: str
    created_at: float

    @staticmethod
    def of(meta: Metadata) -> "RunRef":
        return RunRef(meta.uid, meta.namespace, meta.name, meta.creation_timestamp)


@dataclass
class CallRecord:
    """One request to one rung, one answer from the gateway's cache, or one refusal."""

    run: RunRef
    start: int
    at: float
    role: str
    outcome: str
    seconds: float = 0
    provider: str = ""
    model: str = ""
    billed_calls: int = 0
    input_tokens: Count = 0
    cached_tokens: Count = 0
    output_tokens: Count = 0
    input_bound: Count = 0
    pico: Count = 0
    cached_pico: Count = 0
    saved_pico: Count = 0
    confirmed: bool = True
    tools: Sequence[str] = ()
    missed_cache: bool = False
    repeat: bool = False
    refused: bool = False
    times: int = 1
    """A burst of like refusals is one record."""
    kind: Literal["call"] = "call"


@dataclass
class RunRecord:
    """A run as the operator saw it."""

    run: RunRef
    version: int
    """Its resource version, by which a late record is told from a new one."""
    active_at: float
    manifest: Json
    deleted_at: float | None = None
    kind: Literal["run"] = "run"


@dataclass
class CensusRecord:
    """Every run that existed at a moment. The others that were made before it have been deleted."""

    at: float
    uids: list[str]
    kind: Literal["census"] = "census"


@dataclass
class LogRecord:
    """Anyone may put a run's UID on a pod, so a log belongs to a run only if the namespace is the same."""

    namespace: str
    uid: str
    start: Count
    part: str
    at: float
    text: str
    kind: Literal["log"] = "log"


@dataclass
class PromptRecord:
    """What is new in a request. A message is an object with `role`, `text` and `calls`."""

    run: RunRef
    exchange: str
    start: int
    at: float
    role: str
    known: int
    """How many of its messages this sender has sent before."""
    background: list[Json]
    """Its other messages up to the model's last turn. The service may have them from another sender."""
    latest: list[Json]
    """The messages after the model's last turn. They are shown even if the same was said before."""
    missed: int = 0
    """How many prompts and answers of this run were dropped since the last one that was sent."""
    kind: Literal["prompt"] = "prompt"


@dataclass
class AnswerRecord:
    run: RunRef
    exchange: str
    model: str
    outcome: str
    messages: list[Json]
    kind: Literal["answer"] = "answer"


Record = CallRecord | RunRecord | CensusRecord | LogRecord | PromptRecord | AnswerRecord
