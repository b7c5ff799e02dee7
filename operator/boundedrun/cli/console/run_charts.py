"""A run's two charts and its list of events, from its status and its history."""

from collections.abc import Iterator
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

from boundedrun.api import units
from boundedrun.api.fields import Json, parse_time
from boundedrun.api.run import BoundedRun
from boundedrun.cli.console import charts
from boundedrun.cli.console.formats import local, usd
from boundedrun.cli.views.parts import roughly

_OUTCOME_TONES = {"Completed": "good", "Stopped": "warn", "Evicted": "warn"}


class Event(NamedTuple):
    at: float
    title: str
    detail: str
    tone: str


def events(run: BoundedRun, budget_changes: list[Json]) -> list[Event]:
    """The latest first."""
    return sorted(_events(run, budget_changes), key=itemgetter(0))[::-1]


def _events(run: BoundedRun, budget_changes: list[Json]) -> Iterator[Event]:
    status = run.status
    yield Event(run.metadata.creation_timestamp, "Created", "", "calm")
    for past in status.history:
        title = f"Start {past.number}: {past.outcome} after {roughly(past.wall_seconds)}"
        yield Event(past.ended_at, title, past.message, _OUTCOME_TONES.get(past.outcome, "bad"))
    for change in budget_changes[1:]:
        by = f" by {change['by']}" if change.get("by") else ""
        yield Event(parse_time(change["at"]), f"Budget changed{by}", change["message"], "busy")
    if (start := status.start) and start.started_at:
        yield Event(start.started_at, f"Start {start.number} began", "", "calm")
    for move in status.provenance.rung_changes:
        detail = move.skipped and f"Passed over {move.skipped}"
        yield Event(move.at, f"{move.role} moved to {move.to}", detail, "warn" if move.skipped else "good")
    if status.exhaustion:
        yield Event(status.exhaustion.at, status.exhaustion.reason, "", "bad")


def spend_over_time(run: BoundedRun, record: Json, steps: list[Json], now: float) -> charts.Chart:
    ceilings = [(parse_time(change["at"]), change["budget"]["costUSD"]) for change in record["budgetChanges"]]
    happened = events(run, record["budgetChanges"])
    return charts.spend_over_time(
        [(parse_time(step["at"]), step["costUSD"]) for step in steps],
        ceilings or [(run.metadata.creation_timestamp, run.spec.budget.cost_usd)],
        [(event.at, f"{local(event.at)}\n{event.title}") for event in happened[:-1]],
        now if run.status.phase == "Running" else happened[0].at,
    )


def cost_of_each_call(calls: list[Json]) -> charts.Chart:
    return _by_model([_column(str(call["number"]), f"Call {call['number']}", [call], 1) for call in calls])


def cost_of_the_average_call(steps: list[Json]) -> charts.Chart:
    """For a run with more calls than a chart has room for. Each column is the calls of one step of time."""
    groups = [list(group) for _, group in groupby(steps, key=itemgetter("at"))]
    groups = [group for group in groups if any(step["calls"] for step in group)]
    edges = accumulate((sum(step["calls"] for step in group) for group in groups), initial=0)
    return _by_model(
        [
            _column(f"{before + 1:,}", f"Average of calls {before + 1:,} to {last:,}", group, last - before)
            for group, (before, last) in zip(groups, pairwise(edges), strict=True)
        ]
    )


def _column(label: str, title: str, spends: list[Json], calls: int) -> charts.Column:
    parts, tip = [], [title]
    for spend in spends:
        model, cost, cached = spend["model"], spend["costUSD"] / calls, spend["cachedUSD"] / calls
        parts += [charts.Part(model, cached, pale=True), charts.Part(model, cost - cached)]
        tokens = (
            units.show_tokens(spend[f"{kind}Tokens"] // calls) for kind in ("input", "cached", "output")
        )
        tip += [
            f"{model}: {usd(cost)}, {usd(cached)} of it cached input",
            "{} in ({} cached), {} out".format(*tokens),
        ]
    return charts.Column(label, "\n".join(tip), parts)


def _by_model(columns: list[charts.Column]) -> charts.Chart:
    paid = ((part.series, part.amount) for column in columns for part in column.parts if part.amount)
    return charts.columns(columns, charts.colours(paid))
