"""Asks the person at the terminal whether a paused run is to go on."""

import os
import re
import select
import sys
import termios
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import click

from boundedrun.api.fields import Json
from boundedrun.api.run import BoundedRun
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.client.watch import Watch
from boundedrun.cli.errors import Failure
from boundedrun.cli.options import amounts
from boundedrun.cli.steering import restart, run_state
from boundedrun.cli.views.output import note
from boundedrun.core.handoff import outlook, remedy

_READERS = {"costUSD": amounts.dollars, "tokens": amounts.tokens, "calls": amounts.whole}
_REPORTS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
"""A full-screen program may have left the terminal reporting the mouse and the focus."""
_POLL_SECONDS = 0.2


def can_ask() -> bool:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    with suppress(OSError):  # A job in the background would be stopped for reading.
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return True


def ask(cluster: Cluster, watch: Watch, is_worth_asking: Callable[[], bool] = lambda: True) -> bool:
    """Returns True once this pause is over, whoever saw to that. A no changes nothing.

    `is_worth_asking` is called while the question waits, and counts as a no once it is false.
    """
    asked, is_explained = watch.run, False
    while _is_same_pause(asked, run := watch.run):
        found = remedy.find(run, time.time())
        if found is None or not run.is_current:  # The operator has an edit to look at.
            watch.wait(_POLL_SECONDS)
            continue
        if not found.possible:
            return False
        if not is_explained:
            is_explained = True
            note(f"{run.metadata.name} is exhausted: {run.status.message}.")
            note(outlook.describe(run) or "")
        answer = _read(_question(run, found), watch, is_worth_asking)
        if answer in ("n", "no"):
            return False
        if answer:
            _act_on(answer, cluster, watch, run, found)
    return True


def _is_same_pause(before: BoundedRun, now: BoundedRun) -> bool:
    old, new = before.status.start, now.status.start
    return bool(old and new and (old.number, old.pauses) == (new.number, new.pauses)) and run_state.is_paused(
        now
    )


def _question(run: BoundedRun, found: remedy.Remedy) -> str:
    more = _suggested(run, found)
    if not more:
        return "Go on? [y/n] "
    flags = " ".join(f"{amounts.FLAGS[field]} {run_state.typed(field, each)}" for field, each in more.items())
    return f"Extend by {flags} and go on? [y/n/another amount] "


def _suggested(run: BoundedRun, found: remedy.Remedy) -> dict[str, int]:
    limits = run_state.ceilings_by_field(run)
    return {field: limit - limits[field] for field, limit in found.budget.items()}


def _read(question: str, watch: Watch, is_worth_asking: Callable[[], bool]) -> str:
    """The answer, or nothing if the question has become moot. The end of the input is a no."""
    terminal, asked = sys.stdin.fileno(), watch.run
    termios.tcflush(terminal, termios.TCIFLUSH)  # What was typed for the agent must not spend money.
    click.echo(question, nl=False, err=True)
    while not select.select([terminal], [], [], _POLL_SECONDS)[0]:
        if not is_worth_asking():
            click.echo(err=True)
            return "n"
        if watch.run.metadata.generation != asked.metadata.generation or not _is_same_pause(asked, watch.run):
            click.echo(err=True)
            return ""
    if not (line := os.read(terminal, 1024)):
        click.echo(err=True)
        return "n"
    return _REPORTS.sub("", line.decode(errors="replace")).strip().lower()


def _act_on(answer: str, cluster: Cluster, watch: Watch, asked: BoundedRun, found: remedy.Remedy) -> None:
    more, name = _suggested(asked, found), asked.metadata.name
    try:
        if answer not in ("y", "yes"):
            more |= _amount(answer, asked, found)
        before, after = restart.edit(cluster, name, partial(_going_on, asked, found, more))
    except (ValueError, Failure) as error:
        note(error.message if isinstance(error, Failure) else f"{error}.")
        return
    if raised := restart.changes(before, after):
        note(f"{name} extended: {raised}")
    while watch.run.metadata.generation < after.metadata.generation:
        watch.wait(_POLL_SECONDS)


def _amount(answer: str, run: BoundedRun, found: remedy.Remedy) -> dict[str, int]:
    """An amount is of the ceiling that was hit."""
    field = found.limit and run_state.field_of(run, found.limit)
    if field not in _READERS or not (amount := _READERS[field](answer)):
        raise ValueError("Answer y or n")
    return {field: amount}


def _going_on(asked: BoundedRun, found: remedy.Remedy, more: dict[str, int], run: BoundedRun) -> Json:
    if run.metadata.generation != asked.metadata.generation:
        raise Failure(f"Someone else has changed {run.metadata.name}, so nothing was added.")
    patch = restart.raise_budget(run, more)
    patch["spec"] |= remedy.spec_patch(run, found._replace(budget={}, aliases={}))
    return patch
