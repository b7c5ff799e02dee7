"""`wrap` runs a command in the user's own terminal, under a run's ledger."""

import itertools
import json
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from boundedrun.cli.client import watch
from boundedrun.cli.client.connection import ApiFailure
from boundedrun.cli.client.transport import Transport
from cli.wrapped import BOUNDEDRUN, CALL, PROMPT
from support.cluster import eventually
from support.terminal import Terminal

slow = pytest.mark.slow


def test_the_command_has_the_terminal_with_its_keys_its_size_and_ctrl_c(wrap, wrapped, lab):
    with Terminal(*BOUNDEDRUN, *wrap, "--", *PROMPT) as terminal:
        terminal.expect("<ready")
        terminal.type("xa")
        terminal.expect("<typed x>")
        terminal.expect("<answered>")
        terminal.resize(40, 132)
        terminal.expect("<132 columns>")
        terminal.type("\x03")
        terminal.expect("<interrupted>")
        terminal.type("a0")
        assert terminal.exit_code() == 0
    assert terminal.screen.count("<interrupted>") == 1
    assert wrapped.status["phase"] == "Succeeded" and not wrapped.jobs()
    assert lab.sim.bill().calls == wrapped.status["spent"]["calls"] == 2


@slow
def test_ctrl_z_and_fg_work_in_a_shell_and_a_signal_is_reported_as_an_exit_code(wrap, wrapped):
    line = " ".join(map(str, (*BOUNDEDRUN, *wrap, "--", *PROMPT)))
    with Terminal("bash", "--norc", "-i", env={"HISTFILE": "/dev/null"}) as terminal:
        terminal.type(f"{line}\n")
        terminal.expect("<ready")
        program = psutil.Process(terminal.process.pid).children(recursive=True)[-1]
        terminal.type("\x1a")
        terminal.expect("Stopped")
        eventually(lambda: program.status() == psutil.STATUS_STOPPED)  # Until then it would read our keys.
        terminal.type("fg; echo code=$?; exit\n")
        eventually(lambda: program.status() != psutil.STATUS_STOPPED)
        terminal.type("a\n")
        terminal.expect("<answered>")
        terminal.type("\x1c")
        terminal.expect("code=131")
    assert wrapped.status["history"][0]["message"] == "exit code 131"


@slow
def test_a_failure_keeps_its_code_and_the_run_can_be_taken_up_again(wrap, wrapped, cli):
    failed = cli(*wrap, "--goal", "Count", "--", "sh", "-c", f"{CALL}; exit 7", code=7)
    assert "To go on:  boundedrun wrap run --resume -- COMMAND" in failed.stderr
    assert (wrapped.status["phase"], wrapped.status["spent"]["attempts"]) == ("Suspended", 1)

    script = 'cp "$BOUNDEDRUN_BRIEF" brief; echo -n done >"$BOUNDEDRUN_RESULT"'
    again = cli("wrap", "run", "--resume", "--cost", 1, "--", "sh", "-c", script)
    assert "costUSD $5.00 → $6.00" in again.stderr
    assert "Count" in Path("brief").read_text() and "exit code 7" in Path("brief").read_text()
    assert (wrapped.status["phase"], wrapped.status["result"]) == ("Succeeded", "done")


@slow
def test_the_exit_is_reported_after_an_outage_that_the_watch_did_not_outlast(wrap, wrapped, cli, monkeypatch):
    request, lines, refusals = Transport._request, Transport.lines, itertools.count()

    def refuse_until_the_second_report():
        if Path("away").exists() and not (Path("done").exists() and next(refusals) >= 2):
            Path("refused").touch()
            raise ApiFailure(0, "No answer from the cluster")

    def flaky_request(*arguments, **options):
        refuse_until_the_second_report()
        return request(*arguments, **options)

    def flaky_lines(*arguments, **options):
        for line in lines(*arguments, **options):
            refuse_until_the_second_report()
            yield line

    monkeypatch.setattr(Transport, "_request", flaky_request)
    monkeypatch.setattr(Transport, "lines", flaky_lines)
    monkeypatch.setattr(watch, "_GIVE_UP_SECONDS", -1)
    cli(*wrap, "--", "sh", "-c", f"touch away; {CALL}; until [ -e refused ]; do sleep 0.1; done; touch done")
    assert wrapped.status["phase"] == "Succeeded"


@slow
def test_a_command_that_swallows_a_refusal_does_not_pass(wrap, wrapped, cli, lab):
    result = cli(*wrap, "--calls", 1, "--pause", 0, "--", "sh", "-c", f"{CALL}; {CALL}; true", code=3)
    assert "boundedrun wrap run --resume --calls " in result.stderr
    assert wrapped.status["reason"] == "CallsExhausted" and lab.sim.bill().calls == 1


@slow
@pytest.mark.parametrize(("ending", "code"), [("stop", 4), ("delete", 1), ("SIGTERM", 143), ("SIGINT", 130)])
def test_the_command_ends_with_its_run_or_with_wrap(wrap, wrapped, lab, ending, code):
    command = [*BOUNDEDRUN, *wrap, "--", "sh", "-c", "echo began; exec sleep 600"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as wrapping:
        assert wrapping.stdout.readline() == b"began\n"
        if ending == "stop":
            wrapped.patch(suspend=True)
        elif ending == "delete":
            lab.cluster.delete("runs", lab.namespace, "run")
        else:
            wrapping.send_signal(getattr(signal, ending))
        assert wrapping.stdout.read() == b""  # The pipe closes only when the command is gone.
    assert wrapping.returncode == code
    assert ending == "delete" or wrapped.status["phase"] == "Suspended"


@slow
def test_a_job_that_is_cancelled_while_it_waits_leaves_no_run_to_start_later(lab, wrapped):
    command = [*BOUNDEDRUN, "wrap", "run", "--ladder", lab.ladder_name, "--cost", "1", "--", "touch", "began"]
    lab.ladder(worker=["big"], spec={"namespaceSelector": {"matchLabels": {"team": "another"}}})
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as wrapping:
        next(line for line in wrapping.stderr if line.startswith("Waiting"))
        wrapping.terminate()
    assert wrapped.status["phase"] == "Suspended" and not Path("began").exists()


@slow
def test_the_gateways_address_can_be_given(wrap, cli, lab):
    url = lab.cluster.gateways[1].url
    cli(*wrap, "--gateway", f"{url}/", "--", "sh", "-c", f'{CALL} && test "$OPENAI_BASE_URL" = {url}/v1')
    assert lab.sim.bill().calls == 1


def test_the_users_keys_stay_behind_and_the_rest_of_the_environment_goes_along(wrap, cli):
    keys = {
        "OPENAI_API_KEY": "own-key-of-openai",
        "ANTHROPIC_AUTH_TOKEN": "own-key-of-anthropic",
        "SOME_HOST_API_KEY": "own-key-of-some-host",
        "A_COPY": "Bearer own-key-of-openai",
    }
    env = keys | {"CLAUDE_CODE_USE_BEDROCK": "1", "EDITOR": "ed", "SEARCH_API_KEY": "for-a-search-engine"}
    result = cli(*wrap, "-e", "SEARCH_API_KEY", "--", "sh", "-c", "env >seen", env=env)
    seen = Path("seen").read_text()
    assert "own-key" not in seen and "USE_BEDROCK" not in seen and "own-key" not in result.output
    assert {"EDITOR=ed", "SEARCH_API_KEY=for-a-search-engine"} <= set(seen.splitlines())
    assert "SOME_HOST_API_KEY" in result.stderr


@slow
def test_it_works_with_no_cluster_and_picks_up_after_the_local_one_has_gone(cli, shut_down, sim):
    call = CALL.replace("worker", "writer")
    local = ("--local", "-f", "ladder.yaml", "--key", "cloud=MY_KEY")
    cli("wrap", "mine", *local, "--cost", 1, "--", "sh", "-c", f"env >seen; {call}; exit 2", code=2)
    shut_down()
    cli("wrap", "mine", "--local", "--resume", "--", "sh", "-c", f"env >>seen; {call}")
    status = json.loads(cli("status", "mine", "--local", "-o", "json").stdout)["status"]
    assert (status["phase"], status["spent"]["calls"], sim.bill().calls) == ("Succeeded", 2, 2)
    assert sim.key not in Path("seen").read_text()


def test_gemini_cli_is_not_run_with_a_login_that_would_go_round_the_budget(refused):
    Path(".gemini").mkdir()
    Path(".gemini/settings.json").write_text('{"security": {"auth": {"selectedType": "oauth-personal"}}}')
    Path("gemini").touch(0o755)
    assert "sign in by oauth-personal" in refused("wrap", "--cost", 5, "--", "./gemini")


def test_a_slip_is_caught_before_anything_is_made(refused):
    assert "after --" in refused("wrap", "--cost", 5, "claude", code=2)
    assert "needs a budget" in refused("wrap", "--", "true", code=2)
    assert "No program 'cluade'" in refused("wrap", "--cost", 5, "--", "cluade")
    assert "needs the NAME" in refused("wrap", "--resume", "--", "true", code=2)
    own = {"OPENAI_API_KEY": "mine"}
    assert "way round" in refused("wrap", "--cost", 5, "-e", "KEY=mine", "--", "true", code=2, env=own)
