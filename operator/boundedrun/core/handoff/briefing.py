"""What a stranger, or the next start, needs to pick the work up cold."""

import json
import shlex
from collections.abc import Callable
from typing import NamedTuple

from boundedrun.api import units
from boundedrun.api.fields import Json
from boundedrun.api.run import MAX_HANDOFF_ITEMS, BoundedRun, Handoff
from boundedrun.api.units import clip
from boundedrun.core.budget import spend
from boundedrun.core.handoff import markdown, outlook, remedy, spending, todos
from boundedrun.core.run import checkpoints, size

WORKSPACE_PATH = "/workspace"
MAX_BRIEF_BYTES = 120 * 1024
"""Agents pass the brief as one argument of a command, and Linux takes none of over 128 KiB."""

_CUT = "…\n\nThe rest is left out for length. GET $BOUNDEDRUN_URL/run gives all of it.\n"
_MAX_LIST_BYTES = 16 * 1024


class Progress(NamedTuple):
    source: str
    done: list[str]
    remaining: list[str]
    blocker: str | None
    field: str = "status.checkpoint"


def volume_claim_name(run: BoundedRun) -> str | None:
    if run.spec.workspace is None:
        return None
    return run.spec.workspace.claim_name or f"{run.metadata.name[:200].rstrip('-.')}-{run.metadata.uid[:8]}"


def build(run: BoundedRun, now: float) -> Handoff:
    status, progress, claim = run.status, _progress(run), volume_claim_name(run)
    blocker = f"{status.reason}: {status.message}"
    if progress.blocker:
        blocker += f". Reported blocker: {progress.blocker}"
    # The clock of a stopped run stands still, so the same facts give the same handoff.
    spent = ", ".join(f"{ceiling.field} {ceiling}" for ceiling in spend.ceilings(run, now))
    if unconfirmed := status.ledger.unconfirmed:
        spent += f" (unconfirmed: {unconfirmed.tokens} tokens, {units.show_usd(unconfirmed.pico_usd)})"
    files = claim and f"PersistentVolumeClaim {run.metadata.namespace}/{claim}, mounted at {WORKSPACE_PATH}"
    inbox = " and spec.inbox" if checkpoints.open_items(run) else ""
    return Handoff(
        goal=run.spec.goal,
        done=_shortened(progress.done, progress.field),
        remaining=_shortened(progress.remaining, f"{progress.field}{inbox}"),
        blocker=blocker,
        evidence=_evidence(run),
        spent=spent,
        spending=spending.explain(run) or None,
        models=[
            f"{use.role}: {use.provider}/{use.model}, {units.count(use.calls, 'call')}, "
            + units.show_usd(use.pico_usd)
            for use in status.provenance.models
        ],
        files=files,
        source=progress.source,
        next=_next_command(run, now),
        outlook=outlook.describe(run),
    )


def as_markdown(run: BoundedRun, handoff: Handoff) -> str:
    progress = _progress(run)
    return markdown.document(
        f"# Handoff: {run.metadata.namespace}/{run.metadata.name} ({run.status.phase})",
        markdown.section("Goal", markdown.quoted(run.spec.goal)),
        *_progress_sections(progress, markdown.inert),
        markdown.section("Blocker" if run.status.handoff else "State", markdown.inert(handoff.blocker)),
        markdown.section("Evidence", [*map(markdown.inert, handoff.evidence)]),
        _verify_section(run),
        markdown.section("Spent", handoff.spent),
        markdown.section("Why it cost that", [*map(markdown.inert, handoff.spending or [])]),
        markdown.section("Who did the work", [*map(markdown.inert, handoff.models)]),
        markdown.section("Files", handoff.files),
        markdown.section("Next", markdown.fenced(handoff.next, "sh")),
        handoff.outlook or "",
    )


def brief(run: BoundedRun) -> str:
    """The prompt for an agent that takes nothing else. On a first start it is the goal alone."""
    if not run.status.history:
        return markdown.document(_goal_as_text(run))
    last, progress = run.status.history[-1], _progress(run)
    head = markdown.document(
        _goal_as_text(run),
        "# Handoff\n\nThis work was started before. Go on from where it stopped; do not redo what is done.",
    )
    tail = markdown.document(
        markdown.section("How the last start ended", markdown.one_line(f"{last.outcome}: {last.message}")),
        _verify_section(run),
    )
    middle = markdown.document(
        *_progress_sections(progress, markdown.one_line),
        markdown.section("Blocker", [markdown.one_line(progress.blocker)] if progress.blocker else None),
    ).encode()
    if len(middle) > (room := MAX_BRIEF_BYTES - len((head + tail + _CUT).encode()) - 2):
        middle = middle[: max(room, 0)] + _CUT.encode()
    # No argument of a command can hold a NUL.
    return f"{head}\n{middle.decode(errors='ignore')}\n{tail}".replace("\0", "")


def _goal_as_text(run: BoundedRun) -> str:
    """Coding agents take a prompt that begins with / or ! for a command, and aider gives ! to a shell."""
    goal = run.spec.goal
    return f"Your goal:\n\n{goal}" if run.spec.agent and goal.lstrip().startswith(("/", "!")) else goal


def _progress(run: BoundedRun) -> Progress:
    status, checkpoint, summary = run.status, run.status.checkpoint, run.status.summary
    saved_in = checkpoint.start if checkpoint else 0
    listed = status.todos if status.todos and status.todos.items and status.todos.start > saved_in else None
    if summary and summary.written_by and summary.start >= (listed.start if listed else saved_in):
        source = f"written by a model ({summary.written_by}) from the last conversation; not checked"
        progress = Progress(source, summary.done, summary.remaining, summary.blocker)
    elif listed:
        source = (
            f"the agent's own to-do list{', with some items left out' if listed.is_cut else ''}; not checked"
        )
        progress = Progress(
            source,
            todos.with_state(listed, "Done"),
            todos.with_state(listed, "Remaining"),
            None,
            "status.todos",
        )
    elif checkpoint and checkpoint.sequence:
        source = f"the agent's checkpoint {checkpoint.sequence}, at step {checkpoint.step}"
        progress = Progress(source, checkpoint.done, checkpoint.remaining, checkpoint.blocker)
    else:
        record = status.provenance
        done = [f"made {units.count(sum(use.calls for use in record.models), 'call')}"]
        done += [f"used the tools {', '.join(record.tools)}"] if record.tools else []
        remaining = ["not known: the agent wrote no checkpoint"]
        progress = Progress("what the gateway saw", done, remaining, None)
    unfinished = checkpoint.unfinished_episodes if checkpoint else []
    episodes = [f"unfinished episode: {name}" for name in unfinished]
    inbox = [f"inbox item {item.id}: {item.text}" for item in checkpoints.open_items(run)]
    return progress._replace(remaining=episodes + progress.remaining + inbox)


def _evidence(run: BoundedRun) -> list[str]:
    status = run.status
    lines = [(item.at, item.text) for item in status.evidence if item.reason or item is status.evidence[-1]]
    lines += [
        (past.ended_at, f"start {past.number} {past.outcome}: {past.message}") for past in status.history[-5:]
    ]
    for change in status.provenance.rung_changes[-3:]:
        passed = f", past {change.skipped}" if change.skipped else ""
        lines.append((change.at, f"{change.role} moved to {change.to}{passed}"))
    last_error = [f"last error: {status.provenance.last_error}"] if status.provenance.last_error else []
    return [text for _, text in sorted(lines)] + last_error


def kubectl_command(target: str, spec_patch: Json) -> str:
    if not spec_patch:
        return f"kubectl get {target}"
    patch = json.dumps({"spec": spec_patch}, separators=(",", ":"))
    return f"kubectl patch {target} --type merge -p {shlex.quote(patch)}"


def _next_command(run: BoundedRun, now: float) -> str:
    """Lines for a shell: a comment on what must be changed first, if anything must, and one command."""
    target, found = f"boundedrun {run.metadata.name} -n {run.metadata.namespace}", remedy.find(run, now)
    change = remedy.spec_patch(run, found) if found and found.possible else {}
    command = kubectl_command(target, change)
    if found and found.first:
        return f"# {'First: ' if found.possible else ''}{found.first}\n{command}"
    return command


def _shortened(items: list[str], where: str) -> list[str]:
    """As many items as status has room for, and a count of the rest."""
    shown = [clip(item, 330) for item in items[:MAX_HANDOFF_ITEMS]]
    while size.stored_bytes(shown) > _MAX_LIST_BYTES or len(items) > len(shown) == MAX_HANDOFF_ITEMS:
        shown.pop()
    rest = len(items) - len(shown)
    return [*shown, f"and {rest} more in {where}"] if rest else shown


def _progress_sections(progress: Progress, show: Callable[[str], str]) -> list[str]:
    return [
        markdown.section("Done", [*map(show, progress.done)]),
        markdown.section("Remaining", [*map(show, progress.remaining)]),
        f"Done and remaining: {show(progress.source)}.",
    ]


def _verify_section(run: BoundedRun) -> str:
    result = run.status.verify
    if result is None or result.passed:
        return ""
    return markdown.section("Output of the failed check", markdown.fenced(result.output))
