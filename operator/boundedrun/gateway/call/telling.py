"""Puts budget notices and inbox items into a request, before it is bounded, translated or marked."""

import time
from collections.abc import Awaitable, Callable

from boundedrun.api.progress import Notice
from boundedrun.api.run import BoundedRun
from boundedrun.core.budget import spend
from boundedrun.core.budget.spend import Ceiling
from boundedrun.core.handoff import notices
from boundedrun.core.handoff.notices import Place
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.refusals import Outcome, Refusal
from boundedrun.gateway.runs.session import current_start
from boundedrun.kube.documents import Gone
from boundedrun.kube.errors import ApiError
from boundedrun.providers.conversation import additions, agents
from boundedrun.providers.conversation.additions import Addition
from boundedrun.providers.request import Request

_AFTER_A_FAILED_WRITE_SECONDS = 30


def is_main_agents(caller: Caller, request: Request) -> bool:
    return caller.role in caller.run.spec.roles[:1] and not agents.is_sub_agents(request, caller.headers)


async def serve_with_notices(
    caller: Caller, request: Request, rank: int, serve: Callable[[Request], Awaitable[Outcome]]
) -> Outcome:
    state, carried = caller.state.conversation, _carried(caller.run, request)
    ceilings = _ceilings(caller, time.time())
    place = _place_for_news(caller, request, rank, ceilings, carried)
    if place is None:
        return await _serve_with(caller, request, carried, serve)
    state.is_telling = True
    try:
        await _record(caller, request, ceilings, place)
        return await _serve_with(caller, request, _carried(caller.run, request), serve)
    finally:
        state.is_telling = False


def _carried(run: BoundedRun, request: Request) -> list[Notice]:
    """The notices that belong in this conversation."""
    anchors = {at: additions.anchor(request, at) for at in {notice.after for notice in run.status.notices}}
    return [notice for notice in run.status.notices if anchors[notice.after] == notice.anchor]


def _ceilings(caller: Caller, now: float) -> list[Ceiling]:
    """With this replica's latest spend, which status may not have yet."""
    if not caller.run.spec.sends_notices:
        return []
    budget, left = caller.ledger.local_ledger.budget, caller.ledger.left
    return spend.spendable_ceilings(caller.run, budget, budget.minus(left), now)


def _place_for_news(
    caller: Caller, request: Request, rank: int, ceilings: list[Ceiling], carried: list[Notice]
) -> Place | None:
    """The end of the request, if something is to be added there."""
    state, run, start = caller.state.conversation, caller.run, caller.start
    if start is None or state.is_telling or rank < state.top_rank or time.time() < state.tell_after:
        return None
    unwritten = [
        notice
        for notice in run.status.notices
        if notice.rank >= rank and notices.key_of(notice) in state.heard
    ]
    if not notices.due(run, start, ceilings, carried + unwritten, Place(0, "", rank)):
        return None
    if not is_main_agents(caller, request) or (after := additions.last_place(request)) is None:
        return None
    return Place(after, additions.anchor(request, after) or "", rank)


async def _record(caller: Caller, request: Request, ceilings: list[Ceiling], place: Place) -> None:
    """The next turn may reach another replica, which must add the same words at the same place."""

    def record(run: BoundedRun) -> None:
        start = current_start(run, caller.digest)
        if start and (new := notices.due(run, start, ceilings, _carried(run, request), place)):
            notices.record(run, start, ceilings, new, time.time())

    try:
        await caller.document.update(record)
    except (ApiError, Gone):  # The call needs no notice, and a later one will carry it.
        caller.state.conversation.tell_after = time.time() + _AFTER_A_FAILED_WRITE_SECONDS


async def _serve_with(
    caller: Caller, request: Request, carried: list[Notice], serve: Callable[[Request], Awaitable[Outcome]]
) -> Outcome:
    if not carried:
        return await serve(request)
    texts = notices.text_of(caller.run, carried)
    added = (Addition(notice.after, text, is_users=notice.item is not None) for notice, text in texts)
    outcome = await serve(additions.with_additions(request, added))
    if (
        not isinstance(outcome, Refusal)
        and outcome.status < 300
        and (caller.is_streaming or not caller.has_hung_up)
    ):
        await _note_heard(caller, carried)
    return outcome


async def _note_heard(caller: Caller, carried: list[Notice]) -> None:
    number, heard = caller.state.number, caller.state.conversation.heard
    news = [each for each in carried if each.heard_in != number and notices.key_of(each) not in heard]
    if not news:
        return
    keys = set(map(notices.key_of, news))
    heard |= keys
    caller.ledger.note(
        f"heard {number} {hash(frozenset(keys))}", lambda run: notices.note_heard(run, number, news)
    )
    if caller.is_streaming:
        caller.ledger.write_now()
    elif await caller.ledger.flushed() is None:  # so that no other replica tells the next request the same
        heard -= keys
