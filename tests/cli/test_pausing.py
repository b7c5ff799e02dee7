"""What the command line does when a run pauses: it asks a person at a terminal, and tells anyone else."""

import os
import pty
import select
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support.cluster import eventually
from support.lab import agent

pytestmark = pytest.mark.slow

PLAIN = agent("plain", 4, "whole")


class Terminal:
    def __init__(self, fd, process):
        self._fd, self.process, self.shown, self._at = fd, process, "", 0

    def expect(self, text):
        def has_shown():
            with suppress(OSError):  # The command has ended.
                while select.select([self._fd], [], [], 0)[0]:
                    self.shown += os.read(self._fd, 65536).decode(errors="replace")
            assert text in self.shown[self._at :], self.shown[-2000:]
            return True

        eventually(has_shown)
        self._at = self.shown.index(text, self._at) + len(text)

    def type(self, line):
        os.write(self._fd, f"{line}\n".encode())


@contextmanager
def on_a_terminal(*args):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "boundedrun", *map(str, args)]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        try:
            yield Terminal(ours, process)
        finally:
            process.kill()
            os.close(ours)


@pytest.fixture
def run(lab):
    lab.ladder(worker=["big"])
    return ("run", "book", "--ladder", lab.ladder_name, "--image", "any", "--cost", 1, "--calls", 1)


def test_a_person_is_asked_at_each_pause(cli, lab, run):
    with on_a_terminal(*run, "--", *PLAIN) as terminal:
        terminal.expect("step 1")
        terminal.expect("it would start from zero")
        terminal.expect("Extend by --calls 2 and go on?")
        terminal.type("perhaps")
        terminal.expect("is not a whole number")
        terminal.expect("go on?")
        terminal.type("1")
        terminal.expect("step 2")
        terminal.expect("go on?")
        cli("extend", "book", "--calls", 1)
        terminal.expect("step 3")
        terminal.expect("go on?")
        terminal.type("y")
        terminal.expect("step 4")
        terminal.expect("exit code 0")
        assert terminal.process.wait() == 0
    assert terminal.shown.count("step 1") == 1 and lab.sim.bill().calls == 4


def test_a_no_leaves_the_run_paused_and_a_stop_warns_of_starting_over(cli, run):
    with on_a_terminal(*run, "--verify", "true", "--", *PLAIN) as terminal:
        terminal.expect("go on?")
        terminal.type("n")
        terminal.expect("To go on:")
        assert terminal.process.wait() == 3
    assert "is paused until" in cli("wait", "book", code=3).stderr
    assert "is paused until" in cli("handoff", "book").stdout
    assert "1  Paused" in cli("status", "book").stdout

    assert "starts it from zero" in cli("stop", "book").stderr
    assert "starts it from zero" in cli("status", "book").stdout
    assert cli("resume", "book", "--calls", 9).stderr.startswith("The agent saved no checkpoint")


def test_with_no_terminal_a_local_run_exits_at_once_and_goes_on_when_extended(cli, shut_down, sim):
    script = Path(PLAIN[1]).read_text().replace('"worker"', '"writer"')
    local = (
        "run",
        "book",
        "--local",
        "-f",
        "ladder.yaml",
        "--key",
        "cloud=MY_KEY",
        "--cost",
        1,
        "--calls",
        2,
    )
    first = cli(*local, "--", sys.executable, "-c", script, 4, "whole", code=3)
    assert first.stdout == "step 1\nstep 2\n" and "boundedrun stop book --local" in first.stderr

    assert cli("extend", "book", "--calls", 2, "--local").stdout == "step 3\nstep 4\n"
    assert sim.bill().calls == 4
