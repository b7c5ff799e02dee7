"""All of a run on one screen."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from boundedrun.api import units
from boundedrun.api.ledger import ModelUse
from boundedrun.api.reasons import NO_CALLS
from boundedrun.api.run import ACKNOWLEDGED, BoundedRun, Checkpoint
from boundedrun.api.units import clip, count
from boundedrun.cli.steering import run_state
from boundedrun.cli.views import budget, family
from boundedrun.cli.views.escape import escape
from boundedrun.cli.views.parts import ago, grid, roughly, section, text
from boundedrun.core.budget import spend
from boundedrun.core.handoff import inbox, spending, todos
from boundedrun.core.run import checkpoints

_ITEMS, _ITEM_LENGTH, _CHECK_LINES = 3, 200, 8
_OUTCOME_COLOURS = {"Completed": "green", "Stopped": "yellow", "Evicted": "yellow"}


def view(run: BoundedRun, now: float, width: int, descendants: Sequence[BoundedRun] = ()) -> Group:
    spent = section("Budget", budget.bars(run, now, width), budget.forecast(run, now))
    return Group(
        grid(_facts(run, now)),
        spent,
        *_spending(run, now),
        *family.tree(run, descendants),
        *_progress(run, now),
        *_starts(run, now),
        *_failed_check(run),
    )


def _facts(run: BoundedRun, now: float) -> Iterator[tuple[Text, str | Text]]:
    metadata, status, record = run.metadata, run.status, run.status.provenance
    refusal = status.over_quota if run.is_current else None  # An older one was of another budget.
    facts: dict[str, str | Text | None] = {
        "Run": f"{metadata.namespace}/{metadata.name}, made {ago(metadata.creation_timestamp, now)}",
        "Phase": budget.phase(run),
        "Why": run_state.why(run),
        "Warning": text(NO_CALLS, "bold yellow") if status.no_calls else None,
        "Note": None if run.is_current else text(_lag(run), "yellow"),
        "Quota": text(refusal, "yellow") if refusal and refusal != status.message else None,
        "Alert": "acknowledged" if status.exhaustion and ACKNOWLEDGED in metadata.annotations else None,
        "Goal": clip(run.spec.goal, 2 * _ITEM_LENGTH),
        "Models": _models(record.models),
        "Prompt cache": _prompt_cache(record.models),
        "Last error": record.last_error if status.phase != "Succeeded" else None,
        "Unconfirmed": run_state.unconfirmed(run),
    }
    return ((text(label, "bold"), value) for label, value in facts.items() if value)


def _models(uses: list[ModelUse]) -> Text:
    lines = [text(f"{use.role}: {use.provider}/{use.model}, {count(use.calls, 'call')}") for use in uses]
    if len(lines) > _ITEMS:
        lines[_ITEMS:] = [text(f"and {len(lines) - _ITEMS} more", "dim")]
    return Text("\n", overflow="fold").join(lines)


def _prompt_cache(uses: list[ModelUse]) -> str | None:
    cached, saved = sum(use.cached_input_tokens for use in uses), sum(use.saved_pico_usd for use in uses)
    if not cached and not saved:
        return None
    share = cached * 100 // max(sum(use.input_tokens for use in uses), 1)
    money = f"saved {units.show_usd(saved)}" if saved >= 0 else f"cost {units.show_usd(-saved)} more"
    return f"{money}; served {units.show_tokens(cached)} tokens, {share}% of the input"


def _spending(run: BoundedRun, now: float) -> Iterator[RenderableType]:
    if sentences := spending.explain(run):
        yield section("Why it cost that", grid([sentence] for sentence in sentences))
    if changes := (run.status.budget_changes or [])[1:][-_ITEMS:]:
        yield section(
            "Budget changes", grid((ago(c.at, now), f"{c.by} changed {c.message}") for c in changes)
        )


def _lag(run: BoundedRun) -> str:
    if run.status.observed_generation < 0:
        return "The operator has not seen this run yet. If that lasts, check that it is running."
    return "The operator has not seen the latest change yet."


def _progress(run: BoundedRun, now: float) -> Iterator[RenderableType]:
    if checkpoint := run.status.checkpoint:
        when = f", {ago(checkpoint.at, now)}" if checkpoint.at else ""
        aside = f"number {checkpoint.sequence}, step {checkpoint.step}{when}" if checkpoint.sequence else ""
        yield section("Checkpoint", grid(_checkpoint(checkpoint)), aside)
    if (listed := run.status.todos) and listed.items:
        done, remaining = todos.with_state(listed, "Done"), todos.with_state(listed, "Remaining")
        rows = list(_checkpoint(Checkpoint(done=done, remaining=remaining)))
        yield section("To-do list", grid(rows), f"the agent's own, {ago(listed.at, now)}")
    if waiting := checkpoints.open_items(run):
        rows = [(item.id, clip(item.text, _ITEM_LENGTH)) for item in waiting[:_ITEMS]]
        unsent = len(inbox.undelivered(run, run.status.start) if run.status.start else waiting)
        aside = f"{count(len(waiting), 'item')} not yet finished, {unsent or 'none'} still to be delivered"
        yield section("Inbox", grid(rows), aside)


def _checkpoint(checkpoint: Checkpoint) -> Iterator[tuple[str, str | Text]]:
    lists = {
        "done": checkpoint.done,
        "remaining": checkpoint.remaining,
        "unfinished": checkpoint.unfinished_episodes,
        "blocker": [checkpoint.blocker] if checkpoint.blocker else [],
    }
    for label, items in lists.items():
        shown: list[str | Text] = [clip(item, _ITEM_LENGTH) for item in items]
        hidden = len(items) - _ITEMS
        if hidden > 0 and label == "done":
            shown[:hidden] = [text(f"{hidden:,} earlier, then", "dim")]
        elif hidden > 0:
            shown[_ITEMS:] = [text(f"and {hidden:,} more", "dim")]
        yield from ((label if index == 0 else "", item) for index, item in enumerate(shown))


def _starts(run: BoundedRun, now: float) -> Iterator[RenderableType]:
    status = run.status
    rows: list[list[str | Text]] = []
    for past in status.history:
        outcome = text(past.outcome, _OUTCOME_COLOURS.get(past.outcome, "red"))
        why = past.message.removesuffix(f": {status.message}")  # That part is already shown under "Why".
        rows.append([str(past.number), outcome, roughly(past.wall_seconds), ago(past.ended_at, now), why])
    if (start := status.start) and start.outcome is None:
        doing = "Verifying" if start.verify_created_at else "Stopping" if start.stop_asked_at else None
        doing = "Paused" if start.paused_until else doing
        doing = doing or ("Running" if start.started_at else "Starting")
        ran = roughly(spend.start_seconds(start, now))
        rows.append([str(start.number), text(doing, "cyan"), ran, "", start.job and f"job {start.job}"])
    if rows:
        yield section("Starts", grid(rows, header=["#", "outcome", "ran", "ended", ""], right=[0]))


def _failed_check(run: BoundedRun) -> Iterator[RenderableType]:
    if (result := run.status.verify) and not result.passed:
        tail = "\n".join(escape(result.output).rstrip().split("\n")[-_CHECK_LINES:])
        output = Text(tail or "It wrote nothing.", overflow="fold")
        yield section("Exit check", output, f"failed on start {result.start}")
