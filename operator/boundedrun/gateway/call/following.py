"""Follows the agent's conversation through one call: its loops, its to-do list, and what it must be told."""

import time
from collections.abc import Awaitable, Callable
from functools import partial

from boundedrun.api.reasons import Exhaustion
from boundedrun.api.run import BoundedRun
from boundedrun.api.start import Limit
from boundedrun.core.handoff import todos
from boundedrun.core.run.journal import latest_names
from boundedrun.gateway.call import telling
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.refusals import Outcome, Refusal
from boundedrun.providers.conversation import agents
from boundedrun.providers.conversation.exchanges import Exchange, last_exchange
from boundedrun.providers.conversation.loops import LoopWatch
from boundedrun.providers.request import Request

_MOST_CHANGES = 200


async def follow(
    caller: Caller, request: Request, began_at: float, serve: Callable[[Request], Awaitable[Outcome]]
) -> Outcome:
    state, run = caller.state.conversation, caller.run
    exchange = last_exchange(request) if request.protocol.generates else None
    if exchange and exchange.calls:
        _note_tools(caller, request, exchange, began_at)
    if state.resumes != run.spec.resumes:  # Whoever resumed the run has given it all of its room again.
        state.loops, state.resumes = LoopWatch(), run.spec.resumes
    step = state.loops.step_of(request, exchange, began_at)
    caller.tools, caller.turn_digest = step.tools, step.exact if step.tools else request.digest
    if loop := state.loops.caught(step, run.spec.max_repeats):
        return await caller.stop(Limit(reason=Exhaustion.NO_PROGRESS, message=loop, at=began_at))
    rank = 2 if request.payload.tools else int(exchange is not None)
    del exchange  # a stream may stay open for minutes
    if caller.role in run.spec.roles[:1]:
        state.top_rank = max(state.top_rank, rank)
    if request.protocol.generates and (run.spec.sends_notices or run.spec.inbox or run.status.notices):
        outcome = await telling.serve_with_notices(caller, request, rank, serve)
    else:
        outcome = await serve(request)
    if not (isinstance(outcome, Refusal) or caller.has_hung_up):
        state.loops.note_answer(step, request.digest, began_at, time.time())
    return outcome


def _note_tools(caller: Caller, request: Request, exchange: Exchange, now: float) -> None:
    journal, tools = caller.ledger.journal, exchange.tools
    journal.tools = latest_names(journal.tools, tools)
    if agents.TODO_TOOLS.isdisjoint(tools) or not telling.is_main_agents(caller, request):
        return
    if changes := list(agents.todo_changes(exchange))[:_MOST_CHANGES]:
        # A whole list takes the place of the last, and changes to single items are all kept.
        key = "todos" if isinstance(changes[-1], todos.Replaced) else f"todos {now}"
        caller.ledger.note(key, partial(_apply, changes, caller.state.number, now))


def _apply(changes: list[todos.Change], start: int, at: float, run: BoundedRun) -> None:
    for change in changes:
        todos.apply(run.status, change, start, at)
