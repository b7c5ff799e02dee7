"""All of a batch on one screen."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from boundedrun.api import units
from boundedrun.api.batch import BoundedBatch, Counts
from boundedrun.api.run import ACKNOWLEDGED
from boundedrun.api.units import clip
from boundedrun.cli.views import budget
from boundedrun.cli.views.escape import escape
from boundedrun.cli.views.output import PHASE_COLOURS
from boundedrun.cli.views.parts import ago, grid, roughly, section, text
from boundedrun.core import conditions
from boundedrun.core.batch import totals

_NAMED = 8
_COLOURS = {
    "succeeded": "green",
    "exhausted": "red",
    "deleted": "red",
    "suspended": "magenta",
    "running": "cyan",
    "queued": "dim",
}


def view(batch: BoundedBatch, now: float, width: int) -> Group:
    progress = section("Items", _items(batch.status.counts, width), forecast(batch, now))
    spent = section("Budget", _bars(batch, now, width), _each(batch))
    return Group(grid(_facts(batch, now)), progress, spent, *_named_items(batch))


def panel(batch: BoundedBatch, now: float, width: int) -> Group:
    """What stays on the screen while a command follows the batch."""
    parts = [text(batch.metadata.name, "bold"), _phase(batch), text(forecast(batch, now), "dim")]
    return Group(Text(), Text("  ").join(parts), _items(batch.status.counts, width), _bars(batch, now, width))


def forecast(batch: BoundedBatch, now: float) -> str:
    """At the average of the items so far, counting each running one as half done."""
    status, counts = batch.status, batch.status.counts
    if status.phase != "Running" or not (ended := counts.succeeded + counts.exhausted):
        return ""
    done, left = ended + counts.running / 2, counts.queued + counts.running / 2
    cost = units.show_usd(units.to_pico(float(f"{status.spent.cost_usd * (1 + left / done):.2g}")))
    return f"at this rate, {roughly(totals.wall_seconds(batch, now) * left / done)} to go and {cost} in all"


def _phase(batch: BoundedBatch) -> Text:
    status = batch.status
    aside = "" if status.reason in ("", status.phase) else f" ({status.reason})"
    return Text.assemble((status.phase, f"bold {PHASE_COLOURS[status.phase]}"), escape(aside))


def _facts(batch: BoundedBatch, now: float) -> Iterator[tuple[Text, str | Text]]:
    meta, status = batch.metadata, batch.status
    admitted, unconfirmed = conditions.find(status.conditions, "Admitted"), status.spent.unconfirmed_usd
    refusal = admitted.message if admitted and admitted.message not in status.message else ""
    facts: dict[str, str | Text | None] = {
        "Batch": f"{meta.namespace}/{meta.name}, made {ago(meta.creation_timestamp, now)}",
        "Phase": _phase(batch),
        "Why": status.message,
        "Note": None if batch.is_current else text("The operator has not seen its spec yet.", "yellow"),
        "Quota": text(refusal, "yellow"),
        "Alert": "acknowledged" if status.exhaustion and ACKNOWLEDGED in meta.annotations else None,
        "Goal": clip(batch.spec.run.goal, 400),
        "Unconfirmed": f"{units.show_usd(units.to_pico(unconfirmed))} of the spend" if unconfirmed else None,
    }
    return ((text(label, "bold"), value) for label, value in facts.items() if value)


def _items(counts: Counts, width: int) -> Group:
    length, bar, passed = max(10, min(50, width - 20)), Text(no_wrap=True), 0
    present = {state: number for state in _COLOURS if (number := getattr(counts, state))}
    for state, number in present.items():
        passed += number
        cells = passed * length // max(counts.total, passed) - len(bar)
        bar.append(("░" if state == "queued" else "█") * cells, _COLOURS[state])
    legend = Text(", ").join(
        Text(f"{number:,} {state}", _COLOURS[state]) for state, number in present.items()
    )
    return Group(Text.assemble(bar, f"  {counts.succeeded:,} of {counts.total:,}"), legend)


def _bars(batch: BoundedBatch, now: float, width: int) -> RenderableType:
    ceilings, seconds = totals.ceilings(batch, now), totals.wall_seconds(batch, now)
    return budget.bars_of(ceilings, seconds, batch.status.reason, width)


def _each(batch: BoundedBatch) -> str:
    each = batch.spec.run.budget
    cost, time = units.show_usd(units.to_pico(each.cost_usd)), units.show_duration(each.wall_time)
    attempts = units.count(each.attempts, "attempt")
    return f"each item: {cost}, {units.show_tokens(each.tokens)} tokens, {time}, {attempts}"


def _named_items(batch: BoundedBatch) -> Iterator[RenderableType]:
    status = batch.status
    if running := sorted(booking.name for booking in status.account.bookings.values()):
        more = [f"and {len(running) - _NAMED:,} more"] if len(running) > _NAMED else []
        yield section("Running", text(", ".join([*running[:_NAMED], *more])))
    if status.item_reasons:
        reasons = ", ".join(f"{times:,} {reason}" for reason, times in status.item_reasons.items())
        lines = (
            status.handoff.evidence
            if status.handoff
            else [f"See `boundedrun results {batch.metadata.name}`."]
        )
        yield section("Exhausted", grid([line] for line in lines), reasons)
