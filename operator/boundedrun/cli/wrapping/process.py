"""The wrapped command.

It has our terminal itself and stays in our process group, as under `time` or `env`. So typing, resizing,
Ctrl-C, Ctrl-Z and pipelines work as they do without us, and nothing has to be copied or imitated.
"""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import psutil

from boundedrun.cli.errors import Failure
from boundedrun.cli.wrapping import terminal

_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_THE_KEYBOARD, signal.SIGTERM, signal.SIGHUP)


class Command:
    def __init__(self, argv: Sequence[str], env: Mapping[str, str]) -> None:
        self.signals = 0
        """How many it has been sent, by a person or through us. It must run to act on one."""
        self._frozen: list[psutil.Process] = []
        try:
            self._child = subprocess.Popen(argv, env=env, close_fds=False)  # such as the shell's <(...)
        except OSError as error:
            raise Failure(f"Cannot run {argv[0]!r}: {error.strerror}.") from error

    @property
    def exit_code(self) -> int | None:
        """None while it runs, and 128 + N after signal N."""
        code = self._child.poll()
        return code if code is None or code >= 0 else 128 - code

    @property
    def groups(self) -> set[int]:
        """The process groups of all that it started. An interactive shell makes groups of its own."""
        found = set()
        for process in self._family():
            with suppress(ProcessLookupError):
                found.add(os.getpgid(process.pid))
        return found

    def freeze(self) -> None:
        """Stops parents before their children, so that none sees a child stop or starts another."""
        waiting = [] if self._frozen else self._family()[:1]
        while waiting:
            with suppress(psutil.Error):  # It has ended, or is another user's.
                process = waiting.pop()
                if process.status() != psutil.STATUS_STOPPED:
                    process.suspend()
                    self._frozen.append(process)
                waiting += process.children()

    def thaw(self) -> None:
        while self._frozen:
            with suppress(psutil.Error):
                self._frozen.pop().resume()

    def send(self, number: int) -> None:
        self._child.send_signal(number)

    def end(self, grace: float) -> None:
        """As the end of a pod would: SIGTERM, and after `grace` SIGKILL for it and all that it started."""
        family = self._family()
        self.send(signal.SIGTERM)
        self.thaw()
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(grace)
        self._child.kill()
        self._child.wait()
        for process in family:
            with suppress(psutil.Error):
                process.kill()

    def _family(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            if self.exit_code is None:
                process = psutil.Process(self._child.pid)
                return [process, *process.children(recursive=True)]
        return []


@contextmanager
def running(argv: Sequence[str], env: Mapping[str, str]) -> Iterator[Command]:
    """Signals are the command's to act on, so that we outlive it and can report how it ended."""
    commands: list[Command] = []
    early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if not commands:
            early.append(number)
            return
        commands[0].signals += 1
        # What is typed at the terminal reaches the command without us.
        if number not in _FROM_THE_KEYBOARD or terminal.foreground() != os.getpgrp():
            commands[0].send(number)

    heeded = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
    usual = {number: signal.signal(number, pass_on) for number in heeded}
    try:
        commands.append(command := Command(argv, env))
        for number in early:
            command.send(number)
        try:
            yield command
        finally:
            command.thaw()
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
