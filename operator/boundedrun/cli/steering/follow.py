"""Follows a run through its starts: the agent's output on stdout, all else on stderr."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import click
from rich.console import Group
from rich.live import Live
from rich.text import Text

from boundedrun.api.reasons import Activity, Admission
from boundedrun.api.run import BoundedRun
from boundedrun.cli.client import kept_logs, pod_logs, runs
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.client.watch import Watch
from boundedrun.cli.errors import Exit, Failure
from boundedrun.cli.steering import run_state
from boundedrun.cli.views import budget, parts
from boundedrun.cli.views.output import note

# These reasons are reported only if they last.
_ROUTINE = (Admission.PROBING, Activity.BACKING_OFF, Activity.RESUMING, Activity.STARTING)
_PATIENCE_SECONDS = 10


class Follower:
    def __init__(self, cluster: Cluster, watch: Watch, start: int, say: Callable[[str], None] = note) -> None:
        self._cluster, self._watch, self._start, self._say = cluster, watch, start, say
        self._idle_since = time.monotonic()
        self._generation = watch.run.metadata.generation
        self._said = ""

    def output(self, tail: int | None = None) -> Iterator[str]:
        """Yields the agent's output until the run has ended and its agent is gone."""
        while self._await_start():
            if log := self._await_log():
                yield from log.follow(tail)
            else:
                meta = self._watch.run.metadata
                yield from (
                    kept_logs.find(self._cluster, meta.name, meta.uid, self._start, "agent", tail) or ()
                )
            self._idle_since = time.monotonic()
            self._await_outcome()
            self._start, tail = self._start + 1, None

    def _await_start(self) -> bool:
        while not ((run := self._watch.run).status.start and run.status.start.number >= self._start):
            if run_state.is_at_rest(run):
                return False
            self.wait()
        return True

    def _await_log(self) -> pod_logs.PodLog | None:
        while True:
            run = self._watch.run
            assert run.status.start
            over = run.status.start.number > self._start or run.status.start.exited_at is not None
            if over or run.status.start.started_at is not None:
                log = pod_logs.find(self._cluster, run, self._start, "agent")
                if log or over:
                    return log
            self.wait()

    def _await_outcome(self) -> None:
        while (start := self._watch.run.status.start) and start.number == self._start and not start.outcome:
            self.wait()
        status = self._watch.run.status
        for past in status.history:
            if past.number == self._start and past.outcome not in ("Completed", "Stopped"):
                self._say(f"Start {past.number} ended {past.outcome}: {past.message}")

    def wait(self) -> None:
        """Waits a moment for the run to change, and says what holds it up."""
        run = self._watch.run
        if run.metadata.generation != self._generation:  # the operator needs a moment for each edit
            self._generation, self._idle_since = run.metadata.generation, time.monotonic()
        if (news := self._news(run)) and news != self._said:
            self._say(news)
            self._said = news
        self._watch.wait(1)

    def _news(self, run: BoundedRun) -> str:
        status, late = run.status, time.monotonic() - self._idle_since > _PATIENCE_SECONDS
        if not run.is_current:
            return "The operator has not seen the run's spec yet. Check that it is running." if late else ""
        waits = status.phase == "Pending" or status.reason == Activity.STARTING
        is_news = waits and (late or status.reason not in _ROUTINE)
        return f"Waiting ({status.reason}): {status.message}" if is_news else ""


def follow_to_the_end(cluster: Cluster, name: str, start: int) -> None:
    """Shows output and live bars, then exits with the code of how the run ended."""
    watch, interrupted = Watch(cluster, name), threading.Event()
    try:
        with _live_bars(watch) as (write, say), ExitStack() as stack:
            if cluster.local:
                stack.enter_context(_on_first_ctrl_c(partial(_stop, cluster, name, say, interrupted)))
            for piece in Follower(cluster, watch, start, say).output():
                write(piece)
    except KeyboardInterrupt:
        if not cluster.local:
            note(f"{name} goes on in the cluster. To stop it:  {cluster.command('stop', name)}")
        raise
    summarise(watch.run, cluster)
    code = run_state.EXIT_CODES.get(watch.run.status.phase, Exit.FAILED)
    raise click.exceptions.Exit(Exit.INTERRUPTED if interrupted.is_set() else code)


def summarise(run: BoundedRun, cluster: Cluster) -> None:
    now = time.time()
    parts.show(_panel(run, now, parts.console(stderr=True).width), stderr=True)
    if run.status.phase != "Suspended":
        note(run_state.why(run))
    for line in run_state.closing_notes(run, cluster, now):
        note(line)


@contextmanager
def _on_first_ctrl_c(action: Callable[[], None]) -> Iterator[None]:
    """The action runs on a thread, so output goes on. A second Ctrl-C ends the command."""

    def handle(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=action, daemon=True).start()

    usual = signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


def _stop(cluster: Cluster, name: str, say: Callable[[str], None], interrupted: threading.Event) -> None:
    interrupted.set()
    say(f"Stopping {name} at its next checkpoint. Press Ctrl-C again not to wait.")
    try:
        runs.suspend(cluster, name)
    except Failure as error:
        say(error.message)


def _panel(run: BoundedRun, now: float, width: int) -> Group:
    name, forecast = parts.text(run.metadata.name, "bold"), parts.text(budget.forecast(run, now), "dim")
    heading = Text("  ").join([name, budget.phase(run), forecast])
    return Group(Text(), heading, budget.bars(run, now, width))


@contextmanager
def _live_bars(watch: Watch) -> Iterator[tuple[Callable[[str], None], Callable[[str], None]]]:
    """Yields two functions, for the agent's output and for notes, that print above the budget bars."""
    console = parts.console(stderr=True)
    # What goes down a pipe may come back to the terminal, in the middle of the bars.
    if not (console.is_terminal and parts.console().is_terminal):
        yield partial(click.echo, nl=False), note
        return

    def above(piece: str) -> None:
        console.out(piece.removesuffix("\n"))

    with Live(
        console=console,
        get_renderable=lambda: _panel(watch.run, time.time(), console.width),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ):
        yield above, lambda line: console.print(parts.text(line, "yellow"))
