"""What a pause means for a wrapped command: a question for its user, and a freeze if it needs one."""

import sys
import time
from contextlib import ExitStack

from boundedrun.api.run import BoundedRun
from boundedrun.cli.client import runs
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.client.watch import Watch
from boundedrun.cli.errors import Failure
from boundedrun.cli.steering import pause_prompt, run_state
from boundedrun.cli.views.output import note
from boundedrun.cli.wrapping import terminal
from boundedrun.cli.wrapping.process import Command
from boundedrun.cli.wrapping.terminal import Modes
from boundedrun.core.start import pause


class Pause:
    """One pause. A command that waits is left running, because a frozen one cannot read keep-alives."""

    def __init__(self, cluster: Cluster, command: Command, usual_modes: Modes | None) -> None:
        self._cluster, self._command, self._usual_modes = cluster, command, usual_modes
        self._signals_before = command.signals
        self._is_announced = False

    def attend(self, watch: Watch) -> None:
        """Called again and again while the run is paused."""
        if not self._is_announced:
            self._is_announced = True
            if not self._ask(watch):
                self._tell(watch.run)
        self._freeze_if_it_helps(watch.run)

    @property
    def _is_interrupted(self) -> bool:
        return self._command.signals > self._signals_before

    def _freeze_if_it_helps(self, run: BoundedRun) -> None:
        if pause.should_freeze(run, time.time()) and not self._is_interrupted:
            self._command.freeze()
        else:
            self._command.thaw()

    def _ask(self, watch: Watch) -> bool:
        """Returns False if there is nobody to ask."""
        command, usual = self._command, self._usual_modes
        if not (usual and sys.stdin.isatty() and sys.stderr.isatty() and terminal.is_ours(command.groups)):
            return False
        # A command that has set the terminal up for itself would read the answer, and draw over the question.
        has_the_terminal = terminal.modes() != usual

        def is_worth_asking() -> bool:
            if not has_the_terminal:
                self._freeze_if_it_helps(watch.run)
            return command.exit_code is None and not self._is_interrupted

        with ExitStack() as stack:
            if has_the_terminal:
                command.freeze()
                stack.enter_context(terminal.borrowed(usual))
            try:
                if not pause_prompt.ask(self._cluster, watch, is_worth_asking):
                    runs.suspend(self._cluster, watch.run.metadata.name)
            except Failure as error:
                note(error.message)
        return True

    def _tell(self, run: BoundedRun) -> None:
        note(f"{run.metadata.name} is exhausted: {run.status.message}.")
        for line in run_state.advice(run, self._cluster, time.time()):
            note(line)
