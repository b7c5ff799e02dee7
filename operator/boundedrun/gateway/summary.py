"""`spec.handoff.summarize`: one call, paid from a slice kept back, that writes up the last conversation."""

import logging
from typing import cast

from aiohttp import web
from pydantic import BaseModel, ValidationError

from boundedrun.api.run import MAX_HANDOFF_ITEMS, BoundedRun, Summary
from boundedrun.api.start import Limit
from boundedrun.core.budget.local_ledger import Short
from boundedrun.gateway import refusals
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.call.delivery import MODEL_HEADER
from boundedrun.gateway.call.router import Router
from boundedrun.gateway.refusals import Refusal
from boundedrun.gateway.runs.session import Session
from boundedrun.gateway.runs.start_state import Conversation
from boundedrun.gateway.services import Services
from boundedrun.kube.documents import Gone
from boundedrun.kube.errors import ApiError
from boundedrun.providers.request import Request, read_request

log = logging.getLogger(__name__)

_PROMPT = (
    "An agent was stopped in this conversation. Answer with JSON only: "
    '{"done": [short strings], "remaining": [short strings], "blocker": "what stood in the way"}\n\n'
)
_LONGEST_TRANSCRIPT = 24_000
_SHORTEST_TRANSCRIPT = 80
_GAP = b"\n[...]\n"
_TOO_DEAR = "TooDear"


class _Answer(BaseModel):
    done: list[str]
    remaining: list[str]
    blocker: str | None = None


class _Summarizer(Caller):
    """Calls for a run that has stopped, and leaves no mark on its start."""

    may_use_kept_back = True

    async def check(self, now: float) -> None:
        pass

    async def _record(self, limit: Limit) -> None:
        pass

    async def fall_short(self, short: Short, cause: str = "") -> Refusal:
        return refusals.stopped(_TOO_DEAR, "the summary costs more than is kept back")


def note_conversation(caller: Caller, request: Request) -> None:
    if caller.run.spec.summarizes and request.protocol.generates:
        transcript = request.transcript(_LONGEST_TRANSCRIPT)
        caller.state.last_conversation = Conversation(request.protocol, caller.role, transcript)


def take_conversation(session: Session) -> Conversation | None:
    """The conversation to write up, once, when the run is exhausted. A paused run spends nothing."""
    conversation, status = session.start_state.last_conversation, session.document.value.status
    if conversation is None or status.exhaustion is None or (status.start and status.start.paused_until):
        return None
    session.start_state.last_conversation = None
    return conversation


async def summarize(services: Services, session: Session, last: Conversation, replica: str) -> None:
    number = session.start_state.number

    def volunteer(run: BoundedRun) -> bool:
        summary = run.status.summary
        if summary is None or summary.start < number:
            run.status.summary = summary = Summary(start=number, replica=replica)
        return summary.replica == replica and summary.written_by is None

    try:
        if not await session.document.update(volunteer):
            return
        if summary := await _ask(services, session, last, number):
            await session.document.update(lambda run: setattr(run.status, "summary", summary))
    except (ApiError, Gone, ValidationError) as error:
        log.warning("no summary for %s: %s", session.document.value.metadata.name, type(error).__name__)


async def _ask(services: Services, session: Session, last: Conversation, number: int) -> Summary | None:
    local_ledger, protocol, role = session.ledger.local_ledger, last.protocol, last.role
    tokens = local_ledger.left.plus(local_ledger.kept_back).tokens
    size, cap = min(tokens * 2 // 3, _LONGEST_TRANSCRIPT), min(max(tokens // 4, 64), 1000)
    while size >= _SHORTEST_TRANSCRIPT:
        prompt = _PROMPT + _shortened(last.transcript, size)
        request = read_request(protocol, protocol.prompt(role, prompt, cap))
        response = await Router(services, _Summarizer(session, "", None), request, role).serve()
        if isinstance(response, Refusal) and response.reason == _TOO_DEAR:  # found before anything was sent
            size //= 2
            continue
        if not isinstance(response, web.Response) or response.status != 200:
            return None
        text = protocol.text(cast(bytes, response.body))
        answer = _Answer.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
        return Summary(
            start=number,
            written_by=response.headers[MODEL_HEADER],
            done=answer.done[:MAX_HANDOFF_ITEMS],
            remaining=answer.remaining[:MAX_HANDOFF_ITEMS],
            blocker=answer.blocker or "",
        )
    return None


def _shortened(transcript: str, size: int) -> str:
    """Keeps the opening task and the end."""
    text = transcript.encode()
    if len(text) > size:
        text = text[: size // 3] + _GAP + text[size // 3 + len(_GAP) - size :]
    return text.decode(errors="ignore")
