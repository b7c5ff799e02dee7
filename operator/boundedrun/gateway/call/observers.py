"""Tells everything that keeps a record of calls how one has ended."""

import time

from boundedrun.core.budget import pressure
from boundedrun.core.budget.amount import NOTHING
from boundedrun.core.routing.choice import Skip
from boundedrun.core.run.journal import Journal, latest_names
from boundedrun.core.run.spending import Billed
from boundedrun.fleet.health import RungHealth
from boundedrun.fleet.rungs import LiveRung
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.result import CallResult
from boundedrun.gateway.runs.start_state import StartState
from boundedrun.gateway.services import Services
from boundedrun.providers.caching.misses import MISSES_IN_A_ROW

_CACHE_MISSED = "PromptCacheMissed"


def observe(services: Services, caller: Caller, result: CallResult) -> None:
    now = time.time()
    _note_in_status(caller.ledger.journal, result)
    if not result.estimated:
        caller.state.longest_answer = pressure.recent_longest(
            caller.state.longest_answer, result.output_tokens
        )
    if result.charge != NOTHING:
        _note_spending(caller, result)
    if result.overrun:
        _note_overrun(services.health, caller.state, result)
    if result.missed_cache is not None:
        _note_cache(caller, result)
    services.breaker.observe(caller.state, result, now)
    services.telemetry.record(result, now)
    if services.recorder:
        services.recorder.note_call(caller, result, now)


def observe_reuse(
    services: Services, caller: Caller, rung: LiveRung, protocol: str, skipped: list[Skip]
) -> None:
    """For an answer from the cache, for which nothing is held or sent."""
    result = caller.begin_result(rung, protocol, skipped)
    result.outcome = "Cached"
    observe(services, caller, result)


def _note_in_status(journal: Journal, result: CallResult) -> None:
    rung = result.rung
    if result.charge != NOTHING:
        who = (rung.role, rung.endpoint.name, rung.model)
        totals = journal.charge(who, result.charge, result.output_tokens, translated=result.translated)
        totals.cached_input_tokens += result.cache.read_tokens
        totals.saved_pico_usd += result.cache.saved_pico
        if result.estimated:
            journal.unconfirmed = journal.unconfirmed.plus(result.charge)
    if result.dropped:
        journal.dropped = latest_names(journal.dropped, result.dropped)
    if result.failure and result.judges_rung:
        journal.last_error = str(Skip(rung.label, result.failure.reason, result.failure.message))
    journal.cached_calls += result.outcome == "Cached"


def _note_spending(caller: Caller, result: CallResult) -> None:
    notes, turns, prompt = caller.ledger.journal.spending, caller.state.turns, result.input_tokens
    if caller.turn_digest is not None and result.served:
        result.is_repeat = turns.is_repeat(caller.turn_digest)
        if not result.estimated:
            notes.note_prompt(prompt, turns.growth(prompt), caller.tools)
    call = Billed(result.charge.pico, prompt, result.output_tokens, result.began_at, result.rung.label)
    notes.note_charge(call, missed_cache=bool(result.missed_cache), is_repeat=result.is_repeat)


def _note_cache(caller: Caller, result: CallResult) -> None:
    state = caller.state
    state.cache_misses = state.cache_misses + 1 if result.missed_cache else 0
    if state.cache_misses != MISSES_IN_A_ROW:
        return
    if all(item.reason != _CACHE_MISSED for item in caller.run.status.evidence):
        state.warn(
            _CACHE_MISSED,
            f"{MISSES_IN_A_ROW} turns in a row paid {result.rung.label} in full for most of their prompt. "
            "Look for a system prompt, tools or old messages that change, or turns over five minutes apart",
        )


def _note_overrun(health: RungHealth, state: StartState, result: CallResult) -> None:
    rung, later = result.rung, "later calls are held for that too"
    assert result.overrun
    health.widen(rung.revision, result.overrun)
    if result.passed_cap is None:
        state.warn("Overrun", f"{rung.label} billed more than the worst case of a call; {later}")
        return
    health.annotate(rung.revision, lambda entry: setattr(entry, "ignores_cap", True))
    text = f"{rung.label} wrote {result.output_tokens} tokens under a cap of {result.passed_cap}; {later}"
    state.warn("CapIgnored", text)
