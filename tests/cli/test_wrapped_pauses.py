"""A wrapped command that runs out of budget waits, and its user is asked whether it is to go on."""

import re
import subprocess
import sys

import psutil
import pytest

from cli.wrapped import BOUNDEDRUN, CALL, PROMPT
from support.cluster import eventually
from support.terminal import Terminal

pytestmark = pytest.mark.slow

QUESTION = "[y/n/another amount]"


def paused_at_its_second_call(terminal):
    """Gives the full-screen program's process."""
    terminal.expect("<ready")
    terminal.type("a")
    terminal.expect("<answered>")
    terminal.type("a")
    terminal.expect(QUESTION)
    return psutil.Process(int(re.search(r"ready as (\d+)", terminal.screen)[1]))


def test_a_full_screen_program_is_frozen_for_the_question_and_goes_on_from_its_call(wrap, wrapped, lab):
    under_a_launcher = ("sh", "-c", '"$@"; exit $?', "sh", *PROMPT)
    with Terminal(*BOUNDEDRUN, *wrap, "--calls", 1, "--", *under_a_launcher) as terminal:
        program = paused_at_its_second_call(terminal)
        assert program.status() == psutil.STATUS_STOPPED and not terminal.is_raw
        assert (wrapped.status["phase"], lab.sim.bill().calls) == ("Exhausted", 1)
        terminal.type("1\n")
        terminal.expect("<answered>")
        assert terminal.is_raw

        terminal.type("a")
        terminal.expect(QUESTION)
        wrapped.patch(budget={"calls": 10})  # Someone else extends it, and the question goes away.
        terminal.expect("<answered>")
        terminal.type("0")
        assert terminal.exit_code() == 0
    assert "<typed" not in terminal.screen
    assert (wrapped.status["start"]["number"], lab.sim.bill().calls) == (1, 3)


@pytest.mark.parametrize("answer", ["n\n", "\x03"])
def test_after_a_no_the_call_is_refused_and_exit_0_is_no_success(wrap, wrapped, lab, answer):
    with Terminal(*BOUNDEDRUN, *wrap, "--calls", 1, "--", *PROMPT) as terminal:
        paused_at_its_second_call(terminal)
        terminal.type(answer)
        terminal.expect("<refused>")
        terminal.type("0")
        assert terminal.exit_code() == 3
    assert "To go on:  boundedrun wrap run --resume --calls " in terminal.screen
    assert (wrapped.status["reason"], lab.sim.bill().calls) == ("CallsExhausted", 1)


def test_the_terminal_is_borrowed_from_a_shells_job_and_given_back(wrap, lab):
    shell = ("bash", "--norc", "-i")
    with Terminal(*BOUNDEDRUN, *wrap, "--calls", 1, "--", *shell, env={"HISTFILE": "/dev/null"}) as terminal:
        terminal.expect("may spend")
        terminal.type(f"{sys.executable} {PROMPT[1]}; exit\n")
        paused_at_its_second_call(terminal)
        terminal.type("y\n")
        terminal.expect("<answered>")
        terminal.type("0")
        assert terminal.exit_code() == 0


def test_a_plain_script_is_left_running_while_the_question_waits(wrap, lab):
    with Terminal(*BOUNDEDRUN, *wrap, "--calls", 1, "--", "sh", "-c", f"{CALL} && {CALL}") as terminal:
        terminal.expect(QUESTION)
        family = psutil.Process(terminal.process.pid).children(recursive=True)
        assert family and all(each.status() != psutil.STATUS_STOPPED for each in family)
        terminal.type("y\n")
        assert terminal.exit_code() == 0
    assert lab.sim.bill().calls == 2


def test_with_no_terminal_it_says_how_to_extend_and_freezes_a_command_that_burns_its_retries(wrap, lab, cli):
    script = f"{CALL}; until {CALL} --max-time 1; do sleep 0.2; done"
    command = [*BOUNDEDRUN, *wrap, "--calls", "1", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as wrapping:
        advice = next(line for line in wrapping.stderr if line.startswith("To go on:"))
        [shell] = psutil.Process(wrapping.pid).children()
        eventually(lambda: shell.status() == psutil.STATUS_STOPPED)
        cli(*advice.split()[4:])
        wrapping.stderr.read()
    assert (wrapping.returncode, lab.sim.bill().calls) == (0, 2)
