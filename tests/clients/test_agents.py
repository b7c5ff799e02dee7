"""Real, unmodified agents, each from its example's manifest, through the gateway."""

from collections import Counter

import pytest

from boundedrun.dev.simulator import Fault, Simulator
from clients.outcomes import assert_task_is_done, served_by
from clients.scripts import FILE_TOOLS, HAIKU, SCRIPTS, Script, call
from examples.manifests import finish
from support.cluster import eventually

pytestmark = pytest.mark.clients

# Each one's own provider, and the field in which that signs its thinking.
CODING_AGENTS = {"claude-code": ("anthropic", "signature"), "codex": ("openai", "encrypted_content")}


def dying_after_one_turn(model, script):
    def reply(turn):
        if len(turn.tool_results) == len(script.steps[0]):
            model.fault = Fault(status=503)
        return script(turn)

    return reply


def refusals(cluster):
    samples = cluster.metrics().named("boundedrun_refusals_total")
    return sum((Counter({each.labels["reason"]: each.value}) for each in samples), Counter())


# test_back_ends.py takes the others down a longer ladder.
@pytest.mark.parametrize("name", ["openai", "anthropic", "pydantic-ai", "langchain"])
def test_it_steps_down_a_rung_and_finishes_its_task(name, lab, launch):
    script = SCRIPTS[name]
    big = lab.sim.model("big", signs_thinking=True)
    big.reply = dying_after_one_turn(big, script)
    lab.sim.model("small", reply=script, signs_thinking=True, input_usd_per_million=1)
    lab.ladder(worker=["big", "small"])

    run = launch(name)

    assert_task_is_done(run, script)
    assert (lab.sim.bill("big").calls, lab.sim.bill("small").calls) == (1, script.turns - 1)
    assert run.agrees_with(lab.sim.bill())


@pytest.mark.parametrize("name", SCRIPTS)
def test_it_takes_the_first_refusal_as_final(name, lab, launch):
    lab.sim.model("big", reply=SCRIPTS[name])
    lab.ladder(worker=["big"])
    before = refusals(lab.cluster)

    run = launch(name, calls=2)

    status = finish(run, "Exhausted")
    assert status["reason"] == "CallsExhausted"
    assert status["start"]["exitCode"] == 1 and "cancelledAt" not in status["start"]
    assert ("Quota exceeded" if name == "codex" else "budget.calls") in run.logs()  # Codex has its own words
    # The Anthropic SDK's tool runner asks once to continue a thread, and then sends its whole history.
    threads = Counter(BadRequest=name == "anthropic")
    assert refusals(lab.cluster) - before == Counter(CallsExhausted=1) + threads
    assert len(lab.sim.calls()) == 2 and run.agrees_with(lab.sim.bill())


@pytest.mark.parametrize("name", CODING_AGENTS)
def test_a_chat_rung_stands_in_until_the_top_rung_is_back(name, lab, launch):
    script, (maker, signed) = SCRIPTS[name], CODING_AGENTS[name]
    big = lab.sim.model("big", signs_thinking=True)
    big.reply = dying_after_one_turn(big, script)

    def stand_in(turn):
        if len(turn.tool_results) == 2:
            big.fault = None
            eventually(lambda: lab.rung_status("big")["up"])
        return script(turn)

    with Simulator() as local:
        local.model("small", reply=stand_in, protocols=("chat",), input_usd_per_million=1)
        lab.ladder(
            providers=[
                lab.provider(type=maker, protocols=None),
                lab.provider("local", local, type="vllm", protocols=None),
            ],
            worker=["big", lab.rung("small", "local", local)],
        )

        run = launch(name)

        assert_task_is_done(run, script)
        assert served_by(run) == ["big", "small", "small", "big"]
        assert {call.path for call in local.calls()} == {"/v1/chat/completions"}
        assert f"'{signed}': " in str(lab.sim.calls()[-1].body)
        assert 400 not in [call.status for call in lab.sim.calls() + local.calls()]
        assert run.agrees_with(lab.sim.bill(), local.bill())


@pytest.mark.parametrize("name", CODING_AGENTS)
def test_with_no_pause_it_asks_again_only_for_the_answer_that_was_cut(name, lab, launch):
    script, steps = SCRIPTS[name], []

    def reply(turn):
        steps.append(len(turn.tool_results))
        return script(turn)

    a_dollar_a_turn = {"input_usd_per_million": 0, "output_usd_per_million": 1000, "reasoning_tokens": 1000}
    lab.sim.model("big", reply=reply, signs_thinking=True, **a_dollar_a_turn)
    lab.ladder(worker=["big"])
    before = refusals(lab.cluster)
    run = launch(name, costUSD=2.5)
    finish(run, "Exhausted")
    assert lab.sim.bill().usd <= 2.5
    assert (refusals(lab.cluster) - before).total() <= 2  # after a cut answer, Claude Code asks twice

    run.patch(budget={"costUSD": 10})
    run.started(2)

    assert_task_is_done(run, script)
    assert steps == [0, 1, 2, 2, 3]
    assert "Go on from where it stopped" in str(lab.sim.calls()[-1].body)
    assert run.agrees_with(lab.sim.bill())


def test_opencode_does_not_stop_to_ask_about_a_file_outside_its_folder(lab, launch, tmp_path):
    """Unless it may go on, it refuses itself the file and exits 0, which would pass for success."""
    (outside := tmp_path / "notes.txt").write_text(HAIKU)
    script = Script([[FILE_TOOLS["opencode"].read(str(outside))]], "I have read it.", [HAIKU])
    lab.sim.model("big", reply=script)
    lab.ladder(worker=["big"])

    assert_task_is_done(launch("opencode"), script)


def test_codex_has_a_temporary_folder_of_its_own_and_leaves_the_machines_alone(lab, launch):
    """Sandboxes that may all write to /tmp remove each other's mount points there, which fails commands."""
    line = 'test -w /tmp || echo "/tmp is shut"; touch "$(mktemp)" "$TMPPREFIX" && echo "its own is open"'
    steps = [[call("exec_command", cmd=line, login=False)]]
    script = Script(steps, "I have looked.", ["/tmp is shut\nits own is open"])
    lab.sim.model("big", reply=script)
    lab.ladder(worker=["big"])

    assert_task_is_done(launch("codex"), script)
