"""A run's spend against its ceilings."""

from collections.abc import Callable
from typing import NamedTuple

from boundedrun.api import units
from boundedrun.api.reasons import Exhaustion
from boundedrun.api.run import BoundedRun, Columns
from boundedrun.api.run_spec import MAX_ATTEMPTS, MAX_CALLS, MAX_SECONDS
from boundedrun.api.start import Limit, Start
from boundedrun.core.budget import ledger
from boundedrun.core.budget.amount import UNLIMITED, Amount

MAXIMUMS = {
    "tokens": units.MAX_TOKENS,
    "costUSD": units.MAX_USD * units.PICO_PER_USD,
    "wallTime": MAX_SECONDS * 1000,
    "attempts": MAX_ATTEMPTS,
    "calls": MAX_CALLS,
}
"""The highest limit that each ceiling can have."""

_SUMMARY_PERCENT = 10
_SUMMARY_AT_MOST = Amount(tokens=12_000, pico=units.PICO_PER_USD // 4)


def show_time(milliseconds: int) -> str:
    return units.show_duration(milliseconds / 1000)


class Ceiling(NamedTuple):
    field: str
    """Its name under `spec.budget`."""
    reason: str
    spent: int
    limit: int
    show: Callable[[int], str]

    @property
    def is_set(self) -> bool:
        return self.field != "calls" or self.limit != UNLIMITED

    def __str__(self) -> str:
        return self.show(self.spent) + (f"/{self.show(self.limit)}" if self.is_set else "")

    def reached(self, now: float) -> Limit:
        message = f"budget.{self.field} is used up: {self.show(self.spent)} of {self.show(self.limit)}"
        return Limit(reason=self.reason, message=message, at=now, ceiling=self.limit)


def declared(run: BoundedRun) -> Amount:
    budget = run.spec.budget
    return Amount(
        budget.tokens, units.to_pico(budget.cost_usd), UNLIMITED if budget.calls is None else budget.calls
    )


def kept_for_summary(budget: Amount) -> Amount:
    return budget.percent(_SUMMARY_PERCENT).at_most(_SUMMARY_AT_MOST)._replace(calls=min(budget.calls, 1))


def limit_that_leaves(run: BoundedRun, spendable: int) -> int:
    """A limit under which the agent may spend this much, whatever is kept back for a summary."""
    return -(-spendable * 100 // (100 - _SUMMARY_PERCENT)) if run.spec.summarizes else spendable


def start_seconds(start: Start, now: float) -> float:
    if start.started_at is None:
        return 0
    return max((start.clock_stopped_at or now) - start.started_at - start.paused_seconds, 0)


def wall_seconds(run: BoundedRun, now: float) -> float:
    start = run.status.start
    return start.wall_seconds_before + start_seconds(start, now) if start else 0


def ceilings(run: BoundedRun, now: float) -> list[Ceiling]:
    """The ceilings in force: the spec's, but no higher than its account has admitted.

    A run that waits for its turn has been admitted nothing yet, and is shown what it asks for.
    """
    limit, status = declared(run), run.status
    admitted, is_open = status.ledger.budget.pico_usd, status.start and status.start.outcome is None
    if admitted or (is_open and status.over_quota):
        limit = limit._replace(pico=min(limit.pico, admitted))
    if status.over_quota:
        tokens, _, calls = limit.at_most(Amount.of(status.ledger.budget))
        limit = Amount(tokens or limit.tokens, limit.pico, calls or limit.calls)
    return _against(run, limit, wall_limit(run), now)


def wall_limit(run: BoundedRun) -> float:
    """The wall time in force: the spec's, unless the quota has refused to raise it."""
    asked, admitted = run.spec.budget.wall_time, run.status.ledger.wall_seconds
    return min(asked, admitted or asked) if run.status.over_quota else asked


def declared_ceilings(run: BoundedRun, now: float) -> list[Ceiling]:
    """The ceilings that the spec asks for."""
    return _against(run, declared(run), run.spec.budget.wall_time, now)


def spendable_ceilings(run: BoundedRun, limit: Amount, spent: Amount, now: float) -> list[Ceiling]:
    """The ceilings that a running agent uses up, with the amounts as a gateway knows them."""
    ceilings = _against(run, limit, run.status.ledger.wall_seconds, now, spent)
    return [each for each in ceilings if each.limit > 0 and each.is_set and each.field != "attempts"]


def _against(
    run: BoundedRun, limit: Amount, seconds: float, now: float, spent: Amount | None = None
) -> list[Ceiling]:
    budget, spent = run.spec.budget, spent or ledger.spent(run.status.ledger)
    wall, most_wall = round(wall_seconds(run, now) * 1000), round(seconds * 1000)
    return [
        Ceiling("tokens", Exhaustion.TOKENS, spent.tokens, limit.tokens, units.show_tokens),
        Ceiling("costUSD", Exhaustion.COST, spent.pico, limit.pico, units.show_usd),
        Ceiling("wallTime", Exhaustion.WALL_TIME, wall, most_wall, show_time),
        Ceiling("attempts", Exhaustion.ATTEMPTS, run.status.spent.attempts, budget.attempts, str),
        Ceiling("calls", Exhaustion.CALLS, spent.calls, limit.calls, str),
    ]


def admitted(run: BoundedRun, reason: str) -> int | None:
    """The limit that the gateways hold calls to, if `reason` is that of a ceiling on calls' spend."""
    budget = Amount.of(run.status.ledger.budget)
    limits: dict[str, int] = dict(
        zip((Exhaustion.TOKENS, Exhaustion.COST, Exhaustion.CALLS), budget, strict=True)
    )
    return limits.get(reason)


def ceiling_for(run: BoundedRun, reason: str, now: float) -> Ceiling | None:
    return next((ceiling for ceiling in ceilings(run, now) if ceiling.reason == reason), None)


def restate(run: BoundedRun, now: float) -> None:
    """Brings the figures that people read into line with the ledger."""
    tokens, cost, wall, attempts, calls = ceilings(run, now)
    spent = run.status.spent
    spent.tokens, spent.cost_usd, spent.calls = tokens.spent, units.to_usd(cost.spent), calls.spent
    spent.wall_seconds = wall.spent / 1000
    models = run.status.provenance.models
    spent.cached_tokens = sum(use.cached_input_tokens for use in models)
    spent.saved_usd = units.to_usd(sum(use.saved_pico_usd for use in models))
    unconfirmed = Amount.of(run.status.ledger.unconfirmed).pico
    money = f"{cost} ({units.show_usd(unconfirmed)} unconfirmed)" if unconfirmed else str(cost)
    run.status.columns = Columns(
        tokens=str(tokens), cost=money, time=str(wall), attempts=str(attempts), calls=str(calls)
    )
