"""Our cache marks lower the provider's bill where they can, and hardly raise it where they cannot."""

import random
from itertools import pairwise

import orjson
import pytest

from boundedrun.api.ladder import Rung
from boundedrun.dev.simulator import Reply, Simulator, ToolCall
from boundedrun.providers.backends.targets import Target
from boundedrun.providers.call import Hints, prepare
from providers.agents import MARK, ChatAgent, GeminiAgent, MessagesAgent, ResponsesAgent
from providers.rig import KEY, PLENTY, PRICE, endpoint, post, request, sent, user, worst_cost

CLAUDE = "claude-sonnet-4-6"
BY_ANTHROPIC = {"cache": "anthropic", "rules": "anthropic"}
# The model, the provider's type and fields, and how the simulator plays it.
RUNGS = {
    "anthropic": (CLAUDE, "anthropic", {}, BY_ANTHROPIC),
    "bedrock": (f"us.anthropic.{CLAUDE}", "bedrock", {"region": "us-east-1"}, BY_ANTHROPIC),
    "converse": (
        f"us.anthropic.{CLAUDE}",
        "bedrock",
        {"region": "us-east-1", "protocols": ["converse"]},
        BY_ANTHROPIC,
    ),
    "openrouter": (f"anthropic/{CLAUDE}", "openrouter", {"protocols": ["chat"]}, {"cache": "openrouter"}),
    "openai": (
        "gpt-5.6",
        "openai",
        {},
        {"cache": "openai", "rules": "gpt-5.6", "cache_write_usd_per_million": 3.75},
    ),
}
OTHER_RUNGS = {
    "budgeted-thinking": ("claude-haiku-4-5", "anthropic", {}, BY_ANTHROPIC | {"takes_late_system": False}),
    "nova": ("us.amazon.nova-pro-v1:0", "bedrock", {"region": "us-east-1"}, {"cache": "anthropic"}),
}
CAP = 2000


def words(tokens, seed=""):
    return f"{seed} {'abc ' * tokens}"


class Session:
    """One run's calls to one rung. The gateway and the provider keep the same clock."""

    def __init__(self, sim, rung, *, prompt_cache=True, replicas=1, calls_per_turn=1, **knobs):
        model, kind, fields, played = (RUNGS | OTHER_RUNGS)[rung]
        reply = Reply(tool_calls=[ToolCall("read")] * calls_per_turn)
        sim.model(model, reply=lambda turn: reply if turn.tools else "Yes.", **played | knobs)
        place = endpoint(kind, sim.url, KEY, **fields)
        self.target = Target.of(place, Rung(provider="cloud", model=model, price=PRICE), None)
        self.sim, self.prompt_cache = sim, prompt_cache
        self.replicas = [Hints() for _ in range(replicas)]

    def prepare(self, protocol, items, **fields):
        self.replicas.append(hints := self.replicas.pop(0))
        asked, now = request(protocol, items, **fields), self.sim.clock.now()
        return prepare(asked, self.target, {}, hints, PLENTY, PLENTY, now, prompt_cache=self.prompt_cache)

    def send(self, call, cap=CAP):
        before, response, reader = self.sim.bill().pico_usd, post(call, cap), call.reader()
        assert response.is_success, response.text
        answer = reader.whole(response.content)
        call.remember(reader)
        assert self.sim.bill().pico_usd - before <= worst_cost(call, cap)
        return answer

    def ask(self, items, protocol="chat", **fields):
        return self.send(self.prepare(protocol, items, **fields))

    def converse(self, turns, agent_type=ChatAgent, *, gap=lambda _: 5, result=lambda _: 400, edit=None):
        agent = agent_type(thinks=agent_type is not ChatAgent)
        agent.say(words(4000))
        for turn in range(1, turns + 1):
            items = edit(agent.items, turn) if edit else agent.items
            agent.hear(self.ask(items, agent.protocol, **agent.fields()), stream=False)
            agent.answer_calls(words(result(turn), turn))
            self.sim.clock.advance(gap(turn))


def ratio(work, rung="anthropic", **options):
    """The bill for this work, as a share of its bill when the gateway adds nothing."""
    bills = []
    for prompt_cache in (True, False):
        with Simulator() as sim:
            work(Session(sim, rung, prompt_cache=prompt_cache, **options))
            bills.append(sim.bill().usd)
    return bills[0] / bills[1]


def marks_in(body):
    written = orjson.dumps(body)
    return written.count(b'"cache_control"') + written.count(b'"cachePoint"')


@pytest.mark.parametrize("agent_type", [ChatAgent, MessagesAgent, ResponsesAgent])
@pytest.mark.parametrize("rung", RUNGS)
def test_each_turn_reads_all_of_the_turn_before(sim, rung, agent_type):
    Session(sim, rung).converse(6, agent_type)

    usages = [call.usage for call in sim.calls()]
    assert marks_in(sim.calls()[0].body) == 0
    for earlier, later in pairwise(usages[1:]):
        assert later.cached > earlier.input - 128


@pytest.mark.parametrize("agent_type", [ChatAgent, MessagesAgent, ResponsesAgent, GeminiAgent])
@pytest.mark.parametrize("rung", ["anthropic", "budgeted-thinking"])
def test_thinking_reminders_and_a_falling_cap_leave_the_prefix_alone(sim, rung, agent_type):
    session, agent = Session(sim, rung), agent_type()
    agent.say(words(4000))
    for turn in range(6):
        call = session.prepare(agent.protocol, agent.items, **agent.fields())
        agent.hear(session.send(call, cap=CAP - 10 * turn), stream=False)
        agent.answer_calls(words(100))
        if turn == 2:
            agent.remind("Be brief.")

    usages = [call.usage for call in sim.calls()]
    assert [usage.cached for usage in usages[3:]] == [usage.input for usage in usages[2:-1]]


def test_nova_gets_its_cache_point_before_the_first_tool_call(sim):
    Session(sim, "nova").converse(3)

    body = sim.calls()[-1].body
    assert marks_in(body) == marks_in(body["messages"][0]) == 1
    assert sim.calls()[-1].usage.cached > 4000


@pytest.mark.parametrize("rung", ["bedrock", "converse"])
def test_a_turn_of_more_blocks_than_the_provider_looks_back_still_reads(sim, rung):
    Session(sim, rung, calls_per_turn=15).converse(4, result=lambda _: 20)

    assert sim.calls()[3].usage.cached == sim.calls()[2].usage.input


def stamped(items, turn):
    return [{"role": "system", "content": f"It is minute {turn}."}, *items]


def windowed(items, _):
    return [items[0], *items[1:][-4:]]


def reminded(items, turn):
    return [*items, user(f"You have {100 - turn} turns left.")]


@pytest.mark.parametrize("turns", [5, pytest.param(20, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "habit",
    [
        pytest.param({"gap": lambda _: 400}, id="slow"),
        pytest.param({"gap": lambda turn: 400 if turn > 2 else 5}, id="slowing"),
        pytest.param({"edit": stamped}, id="changing-prefix"),
        pytest.param({"edit": windowed}, id="sliding-window"),
        pytest.param({"result": lambda turn: 100_000 if turn in (4, 19) else 100}, id="huge-last-turn"),
    ],
)
def test_a_conversation_that_defeats_the_cache_pays_at_most_two_percent_more(habit, turns):
    assert ratio(lambda session: session.converse(turns, **habit)) <= 1.02


def test_a_first_write_that_is_never_read_is_not_made_again(sim):
    Session(sim, "anthropic").converse(8, gap=lambda turn: 5 if turn % 2 else 400)

    assert [bool(call.usage.cache_write) for call in sim.calls()] == [False, True, *[False] * 6]


@pytest.mark.parametrize(
    ("habit", "options"),
    [
        pytest.param({"gap": lambda turn: 400 if turn in (2, 20) else 5}, {}, id="two-long-pauses"),
        pytest.param({"edit": reminded}, {}, id="a-last-message-that-is-replaced"),
        pytest.param({}, {"replicas": 2}, id="two-replicas-in-turn"),
        pytest.param({}, {"cache_least_tokens": 6000}, id="too-short-at-first"),
    ],
)
@pytest.mark.slow
def test_an_irregular_conversation_still_saves_most_of_its_bill(habit, options):
    assert ratio(lambda session: session.converse(40, **habit), **options) <= 0.3


def question(session, number):
    items = [user(words(3000)), {"role": "assistant", "content": "Yes."}, user(f"Case {number}?")]
    return session.prepare("chat", items, **ChatAgent(thinks=False).fields())


def one_shots(count):
    return lambda session: [session.send(question(session, number)) for number in range(count)]


@pytest.mark.parametrize("count", [2, 8, 17])
def test_one_shot_calls_with_tools_and_examples_pay_at_most_two_percent_more(count):
    assert ratio(one_shots(count)) <= 1.02


def test_calls_that_are_sent_together_do_not_all_write_the_same_prefix(sim):
    session = Session(sim, "anthropic")
    for call in [question(session, number) for number in range(20)]:
        session.send(call)

    together = [question(session, number) for number in range(20, 40)]

    assert sum(call.has_own_marks for call in together) == 1


@pytest.mark.slow
def test_a_prefix_that_many_calls_repeat_is_cached():
    assert ratio(one_shots(60)) <= 0.45


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_no_mix_of_pauses_and_sizes_loses_money_once_the_first_write_is_read(seed):
    def work(session):
        dice = random.Random(seed)
        session.converse(
            dice.randint(5, 12),
            gap=lambda turn: dice.choice([5, 400]) if turn > 2 else 5,
            result=lambda _: dice.choice([10, 500, 30_000]),
        )

    assert ratio(work) <= 1.02


def test_a_clients_own_marks_and_key_are_left_alone(sim):
    def marked(items, _):
        return [user([{"type": "text", "text": items[0]["content"], **MARK}]), *items[1:]]

    Session(sim, "anthropic").converse(4, MessagesAgent, edit=marked)
    assert [marks_in(call.body) for call in sim.calls()] == [1] * 4
    call = Session(sim, "openai").prepare("responses", [user(words(2000))], prompt_cache_key="mine")
    assert sent(call)["prompt_cache_key"] == "mine"


def test_prompts_that_begin_alike_share_a_key_and_a_stored_answer_passes_it_on(sim):
    session = Session(sim, "openai")
    for items in ([user(words(2000) + "Why?")], [user(words(2000) + "How?")], [user(words(2000, "Other"))]):
        answer = orjson.loads(session.ask(items, "responses"))
    session.ask([user("And then?")], "responses", previous_response_id=answer["id"])

    first, alike, other, continued = (call.body["prompt_cache_key"] for call in sim.calls())
    assert first == alike != other == continued


def test_a_server_that_rejects_the_key_is_sent_the_call_without_it(sim):
    session = Session(sim, "openai", rejected_fields=("prompt_cache_key",))
    call = session.prepare("responses", [user(words(2000))])
    rejection = post(call)

    session.send(call.repaired(rejection.status_code, rejection.content, CAP))
    session.ask([user(words(3000))], "responses")

    assert [call.status for call in sim.calls()] == [400, 200, 200]


def test_without_our_marks_a_call_is_held_at_the_plain_price(sim):
    session, opening = Session(sim, "anthropic"), [user(words(4000))]
    session.ask(opening)
    marked = session.prepare("chat", [*opening, {"role": "assistant", "content": "Yes."}, user("Why?")])

    plain = marked.without_marks()

    assert (marks_in(sent(marked)), marks_in(sent(plain))) == (1, 0)
    assert marked.has_own_marks and marked.input_charge.pico == plain.input_charge.pico * 1.25


@pytest.mark.parametrize("paused_after", [1, 2, 3, 6])
def test_a_run_that_is_paused_past_the_caches_lifetime_pays_for_one_rewrite(paused_after):
    with Simulator() as sim:
        session = Session(sim, "anthropic")

        def gap(turn):
            seconds = 3600 if turn == paused_after else 0
            session.replicas[0].paused_seconds += seconds
            return seconds + 5

        session.converse(paused_after + 3, gap=gap, result=lambda _: 20)

        rewrite, *later = (call.usage for call in sim.calls()[paused_after:])
        assert rewrite.cache_write > 4000 and all(usage.cached > 4000 for usage in later)
