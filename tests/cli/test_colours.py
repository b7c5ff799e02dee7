"""On a terminal an agent's colours are shown, and none of its other control codes is obeyed."""

import random
import re
import sys

import pytest

from boundedrun.cli.views.colours import Colours
from support.lab import sh
from support.terminal import Terminal

RED, RESET = "\x1b[31m", "\x1b[0m"


@pytest.mark.parametrize("codes", ["31", "01;34", "1;4;97;100", "38;5;8", "48;2;8;5;6;1", "38:2::1:2:3"])
def test_a_colour_passes(codes):
    assert Colours()(f"\x1b[{codes}mx{RESET}\n") == f"\x1b[{codes}mx{RESET}\n"


@pytest.mark.parametrize(
    "code",
    ["[8m", "[31;8m", "[5m", "[11m", "[38;5m", "[>4;2m", "[2J", "[1A", "[6n", "]0;title", "]52;c;aGk=", "c"],
)
def test_any_other_code_is_shown_as_text(code):
    assert Colours()(f"\x1b{code}") == f"\\x1b{code}"


def test_a_colour_that_is_left_on_reaches_the_agents_next_line_and_nothing_between():
    safe = Colours()
    assert safe(f"{RED}one\n") == f"{RED}one{RESET}\n"
    assert safe(f"two{RESET} three\n") == f"{RED}two{RESET} three\n"
    assert safe("four\n") == "four\n"
    assert Colours(shown=False)(f"{RED}one{RESET}\n") == "one\n"


def test_no_mixture_gets_another_control_code_through():
    chance, parts = (
        random.Random(5),
        ["\x1b", "[", "]", "m", "3", "1", "8", ";", "\r", "\x07", "\x9b", RED, "J"],
    )
    for shown in (True, False):
        for _ in range(2000):
            printed = Colours(shown=shown)("".join(chance.choices(parts, k=12)))
            assert re.sub(r"\x1b\[[0-9;]*m", "", printed).isprintable()


@pytest.mark.slow
def test_run_and_logs_show_colours_on_a_terminal_and_not_down_a_pipe(lab, cli):
    lab.ladder(worker=["big"])
    command = sh(r"printf '\033[31mred\033[0m \033]0;title\007\n'")
    run = ("run", "paint", "--ladder", lab.ladder_name, "--cost", 1, "--image", "any", "--", *command)
    for words in (run, ("logs", "paint")):
        with Terminal(sys.executable, "-m", "boundedrun", *words) as terminal:
            terminal.expect(f"{RED}red{RESET} \\x1b]0;title\\x07")
            assert terminal.exit_code() == 0
    assert "\x1b" not in cli("logs", "paint").stdout
