"""Follows a run through its starts: the agent's output on stdout, all else on stderr."""

import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import click
from rich.console import Group
from rich.text import Text

from boundedrun.api.reasons import Activity, Admission
from boundedrun.api.run import BoundedRun
from boundedrun.cli.client import kept_logs, pod_logs, runs
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.client.watch import Watch
from boundedrun.cli.errors import Exit, Failure
from boundedrun.cli.steering import pause_prompt, run_state
from boundedrun.cli.views import budget, live, parts
from boundedrun.cli.views.output import note

# These reasons are reported only if they last.
_ROUTINE = (Admission.PROBING, Activity.BACKING_OFF, Activity.RESUMING, Activity.STARTING)
_PATIENCE_SECONDS = 10
_QUEUED_PIECES = 64
_TICK_SECONDS = 0.2
_MOST_QUIET_TICKS = 15


class Follower:
    def __init__(self, cluster: Cluster, watch: Watch, start: int, say: Callable[[str], None] = note) -> None:
        self._cluster, self._watch, self._start, self._say = cluster, watch, start, say
        self._idle_since = time.monotonic()
        self._generation = watch.run.metadata.generation
        self._said = ""
        self._log: pod_logs.PodLog | None = None

    @property
    def is_behind(self) -> bool:
        """Whether the agent has written more than `output` has given."""
        return self._log is None or self._log.seen < self._log.size()

    def output(self, tail: int | None = None, skip: int = 0) -> Iterator[str]:
        """Yields the agent's output, less its first `skip` bytes, until it is gone and the run has ended."""
        while self._await_start():
            if log := self._await_log():
                self._log, log.seen = log, skip
                yield from log.follow(tail)
            else:
                meta = self._watch.run.metadata
                yield from (
                    kept_logs.find(self._cluster, meta.name, meta.uid, self._start, "agent", tail) or ()
                )
            self._idle_since = time.monotonic()
            self._await_outcome()
            self._start, self._log, tail, skip = self._start + 1, None, None, 0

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


class _Feed:
    """Follows a run on a thread, since a paused agent writes nothing that would end a wait for its log."""

    def __init__(self, cluster: Cluster, watch: Watch, start: int, skip: int) -> None:
        self._watch = watch
        self._queue: queue.Queue[tuple[bool, str] | Exception | None] = queue.Queue(_QUEUED_PIECES)
        self._follower = Follower(cluster, watch, start, self.say)
        threading.Thread(target=self._fill, args=[skip], daemon=True).start()

    def say(self, line: str) -> None:
        self._queue.put((False, line))

    def show_until_paused(self) -> bool:
        """Returns False once the run has ended, and True once it is paused and its output is all shown."""
        quiet_ticks = 0
        with live.panel(lambda width: _panel(self._watch.run, time.time(), width)) as (above, say):
            while True:
                try:
                    item = self._queue.get(timeout=_TICK_SECONDS)
                except queue.Empty:
                    run = self._watch.run
                    quiet_ticks = quiet_ticks + 1 if run.is_current and run_state.is_paused(run) else 0
                    if quiet_ticks and self._is_all_shown(quiet_ticks):
                        return True
                    continue
                if isinstance(item, Exception):
                    raise item
                if item is None:
                    return False
                is_output, text = item
                if not is_output:
                    say(text)
                elif above:
                    above.out(text.removesuffix("\n"))
                else:
                    click.echo(text, nl=False)

    def _is_all_shown(self, quiet_ticks: int) -> bool:
        """A last line that has no end yet is never given, so the wait for it is bounded."""
        has_nothing_more = self._watch.run.spec.is_external or not self._follower.is_behind
        return (has_nothing_more and self._queue.empty()) or quiet_ticks >= _MOST_QUIET_TICKS

    def _fill(self, skip: int) -> None:
        try:
            for piece in self._follower.output(skip=skip):
                self._queue.put((True, piece))
            self._queue.put(None)
        except Exception as error:  # noqa: BLE001 - it is raised again on the main thread
            self._queue.put(error)


def follow_to_the_end(cluster: Cluster, name: str, start: int, skip: int = 0) -> None:
    """Shows output and live bars, then exits with the code of how the run ended.

    A pause is an end too, unless a person at the terminal extends the run.
    """
    watch, interrupted = Watch(cluster, name), threading.Event()
    feed = _Feed(cluster, watch, start, skip)
    try:
        with ExitStack() as stack:
            if cluster.local:
                stack.enter_context(on_first_ctrl_c(partial(_stop, cluster, name, feed.say, interrupted)))
            while feed.show_until_paused():
                if not (pause_prompt.can_ask() and pause_prompt.ask(cluster, watch)):
                    break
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
def on_first_ctrl_c(action: Callable[[], None]) -> Iterator[None]:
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
