"""Keeps a command and its run in step, from the run's admission to the report of the command's exit."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from boundedrun.api.fields import Json
from boundedrun.api.run import MAX_RESULT, BoundedRun
from boundedrun.api.start import Stage
from boundedrun.cli.client import runs
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.client.connection import ApiFailure
from boundedrun.cli.client.transport import NotFound
from boundedrun.cli.client.watch import Watch
from boundedrun.cli.errors import Exit, Failure, TimedOut
from boundedrun.cli.steering import run_state
from boundedrun.cli.steering.follow import Follower
from boundedrun.cli.views.output import note
from boundedrun.cli.wrapping import process, terminal
from boundedrun.cli.wrapping.pausing import Pause
from boundedrun.cli.wrapping.process import Command
from boundedrun.kube.resources import MERGE

_POLL_SECONDS = 0.1
_LOOK_AGAIN_SECONDS = 30
_OPERATOR_SECONDS = 60
_OUTAGE_SECONDS = 30


class Session:
    def __init__(self, cluster: Cluster, name: str) -> None:
        self._cluster, self._name = cluster, name
        self._watch = Watch(cluster, name)
        self._uid = self.run.metadata.uid
        self._start = 0
        """The start that the command's exit belongs to."""
        self._pauses: dict[tuple[int, int], Pause] = {}
        self._generation = 0
        self._look_again_at = 0.0
        self._is_deleted = False
        self._usual_modes = terminal.modes()

    @property
    def run(self) -> BoundedRun:
        return self._watch.run

    def await_admission(self) -> bool:
        """Returns False if the run has ended instead."""
        follower = Follower(self._cluster, self._watch, 1)
        while not run_state.is_at_rest(run := self.run):
            start = run.status.open_start
            if run.is_current and start and start.launched and start.stage <= Stage.RUNNING and not start.hit:
                self._start = start.number
                return True
            follower.wait()
        return False

    def attend(self, argv: list[str], env: dict[str, str]) -> int:
        """Runs the command to its end, and gives the code for `wrap` to exit with."""
        with process.running(argv, env) as command:
            while (code := command.exit_code) is None:
                self._follow(command)
            if code > 128:
                terminal.restore(self._usual_modes)
            if self._is_deleted:
                raise Failure(f"{self._name} was deleted.")
            self._report(command, code, Path(env["BOUNDEDRUN_RESULT"]))
        return self._verdict(code)

    def close(self) -> None:
        """Suspends a run that has not succeeded, so that it does not start again with no command to call."""
        if not (self._is_deleted or self.run.status.phase == "Succeeded" or self.run.spec.suspend):
            with suppress(Failure):
                self._edit({"suspend": True})
                self._await(lambda _: True)

    def _edit(self, spec: Json) -> None:
        patch = {"metadata": {"uid": self._uid}, "spec": spec}
        edited = self._cluster.write("PATCH", self._cluster.runs(self._name), patch, MERGE)
        self._generation = edited["metadata"]["generation"]

    def _await(self, holds: Callable[[BoundedRun], object]) -> None:
        """Waits until the operator has seen our last edit, and then until `holds`."""
        give_up_at = time.monotonic() + _OPERATOR_SECONDS
        while not ((run := self.run).status.observed_generation >= self._generation and holds(run)):
            if time.monotonic() > give_up_at:
                raise TimedOut(
                    f"The operator has not seen the end of {self._name}. Check that it is running."
                )
            self._watch.wait(1)

    def _follow(self, command: Command) -> None:
        self._wait()
        run = self.run
        self._note_calls(run)
        if self._is_deleted or run_state.is_at_rest(run):
            command.end(run.spec.grace_period)
        elif run.status.start and run_state.is_paused(run):
            which = (run.status.start.number, run.status.start.pauses)
            if which not in self._pauses:
                self._pauses = {which: Pause(self._cluster, command, self._usual_modes)}
            self._pauses[which].attend(self._watch)
        else:
            command.thaw()

    def _wait(self) -> None:
        """A cluster that is out of reach, as after a laptop's sleep, is no reason to end the command."""
        try:
            self._watch.wait(_POLL_SECONDS)
        except Failure:
            time.sleep(_POLL_SECONDS)
            if time.monotonic() > self._look_again_at:
                self._look_again_at = time.monotonic() + _LOOK_AGAIN_SECONDS
                self._watch_again()

    def _watch_again(self) -> None:
        try:
            self._is_deleted = (
                self._cluster.get(self._cluster.runs(self._name))["metadata"]["uid"] != self._uid
            )
            self._watch = Watch(self._cluster, self._name)
        except Failure as error:
            self._is_deleted = self._is_deleted or isinstance(error, NotFound)

    def _note_calls(self, run: BoundedRun) -> None:
        """A command that gave up when it was refused has no part in a start that began after that."""
        if (start := run.status.start) and start.started_at is not None:
            self._start = start.number

    def _report(self, command: Command, code: int, result: Path) -> None:
        text = None
        with suppress(OSError), result.open("rb") as file:
            text = file.read(MAX_RESULT).decode(errors="replace") or None
        give_up_at, signals = time.monotonic() + _OUTAGE_SECONDS, command.signals
        while True:  # Nobody else knows how the command ended, so a brief outage must not lose that.
            try:
                self._note_calls(runs.get(self._cluster, self._name))
                self._edit({"exit": {"start": self._start, "code": code, "result": text}})
                self._watch = Watch(self._cluster, self._name)  # The old one may have given up meanwhile.
                return
            except ApiFailure as error:
                if not error.transient or time.monotonic() > give_up_at or command.signals > signals:
                    raise
            time.sleep(1)

    def _verdict(self, code: int) -> int:
        """The command's own code, unless that would pass off a run that was cut short as a success."""
        self._await(lambda run: not run.status.open_start or run.status.open_start.number > self._start)
        self.close()
        self._await(run_state.is_at_rest)
        status = self.run.status
        past = next((each for each in status.history if each.number == self._start), None)
        if status.phase == "Succeeded":
            return code
        if past and past.outcome != "Stopped":
            note(f"Start {past.number} ended {past.outcome}: {past.message}")
            return code or Exit.FAILED
        return run_state.EXIT_CODES[status.phase]
