"""Borrows the terminal from a frozen command, and gives it back as the command had it."""

import os
import signal
import termios
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

Modes = list[Any]

# Claude Code and Codex turn on the kitty keyboard protocol, under which Ctrl-C would raise no signal.
_PLAIN_KEYS, _KEYS_AS_BEFORE = b"\x1b[>0u", b"\x1b[<u"
_FRESH_LINE = b"\x1b[0m\n\x1b[J"


@contextmanager
def _opened() -> Iterator[int]:
    descriptor = os.open("/dev/tty", os.O_RDWR | os.O_NOCTTY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def foreground() -> int | None:
    """The process group that has our terminal. None if we have none."""
    with suppress(OSError), _opened() as tty:
        return os.tcgetpgrp(tty)
    return None


def modes() -> Modes | None:
    """How the terminal is set now, if it is ours."""
    if foreground() == os.getpgrp():
        with suppress(OSError, termios.error), _opened() as tty:
            return termios.tcgetattr(tty)
    return None


def is_ours(command_groups: Collection[int]) -> bool:
    """False in the background, where the terminal belongs to the shell or to another job."""
    return foreground() in {os.getpgrp(), *command_groups}


def restore(usual: Modes | None) -> None:
    """A full-screen program that was killed has left the terminal in raw mode."""
    if usual and foreground() == os.getpgrp():
        with suppress(OSError, termios.error), _opened() as tty:
            termios.tcsetattr(tty, termios.TCSANOW, usual)


@contextmanager
def borrowed(usual: Modes) -> Iterator[None]:
    """Sets the terminal to `usual`, which is how it was before the command began."""
    with _opened() as tty:
        owner, theirs = os.tcgetpgrp(tty), termios.tcgetattr(tty)
        _hand_over(tty, os.getpgrp(), usual)
        os.write(tty, _PLAIN_KEYS + _FRESH_LINE)
        try:
            yield
        finally:
            with suppress(OSError, termios.error):  # The terminal was closed meanwhile.
                os.write(tty, _KEYS_AS_BEFORE)
                _hand_over(tty, owner, theirs)
                os.killpg(owner, signal.SIGWINCH)  # A full-screen program then draws itself again.


def _hand_over(tty: int, group: int, wanted: Modes) -> None:
    """Input is dropped, so that what was typed for the one is not taken as an answer to the other."""
    before = signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    try:
        os.tcsetpgrp(tty, group)
        termios.tcsetattr(tty, termios.TCSAFLUSH, wanted)
    finally:
        signal.signal(signal.SIGTTOU, before)
