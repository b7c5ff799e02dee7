"""A call that the budget can pay for is sent, though its size in bytes says otherwise."""

import base64
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from boundedrun.dev.simulator import Fault

OPUS, FABLE, GPT, DEAR_GPT = "claude-opus-4-5", "claude-fable-5", "gpt-5", "gpt-5.5"
PRICES = {OPUS: (5, 25), FABLE: (10, 50), GPT: (1.25, 10), DEAR_GPT: (5, 30), "gemini-2.5-pro": (1.25, 10)}
ROUTES = {"chat": "/v1/chat/completions", "messages": "/v1/messages", "responses": "/v1/responses"}


def ladder(lab, model, kind=None, rung=None, provider=None, **knobs):
    """One rung at the price table's rates, which the simulator bills too."""
    kind = kind or ("anthropic" if model.startswith("claude") else "openai")
    rate_in, rate_out = PRICES[model]
    lab.sim.model(model, input_usd_per_million=rate_in, output_usd_per_million=rate_out, **knobs)
    url = f"{lab.sim.url}/v1" if kind in ("openai", "compatible") else lab.sim.url
    entry = lab.provider(**{"type": kind, "baseURL": url, "protocols": None} | (provider or {}))
    lab.ladder(providers=[entry], worker=[lab.rung(model, **{"price": None} | (rung or {}))])


def prose(tokens, seed=0):
    return f"{seed:04}" + "word" * (tokens - 1)


def user(content):
    return {"role": "user", "content": content}


def ask(run, wire, *items, cap=2000, **fields):
    names = ("input", "max_output_tokens") if wire == "responses" else ("messages", "max_tokens")
    body = {"model": "worker", names[0]: list(items), names[1]: cap} | fields
    return run.request("POST", ROUTES[wire], json=body)


def billed(lab):
    return [call for call in lab.sim.calls() if call.bill]


def counts(lab):
    return [call for call in lab.sim.calls() if call.path.lower().endswith("tokens")]


def cap_of(call):
    return next(value for key, value in call.body.items() if key.startswith("max_"))


@pytest.mark.parametrize(
    ("model", "dollars", "wires"), [(OPUS, 1, ("messages", "chat")), (GPT, 0.5, ("responses", "chat"))]
)
def test_a_prompt_of_50k_tokens_is_served_with_its_whole_cap(lab, model, dollars, wires):
    ladder(lab, model, output_tokens=1000)
    for wire in wires:
        run, before = lab.external(wire, costUSD=dollars), lab.sim.bill().usd

        assert ask(run, wire, user(prose(50_000)), cap=8000).status_code == 200

        assert cap_of(billed(lab)[-1]) == 8000 and "service_tier" not in billed(lab)[-1].body
        assert lab.sim.bill().usd - before == pytest.approx(0.275 if model == OPUS else 0.0725, rel=0.01)
    assert len(counts(lab)) == 2


def test_a_large_budget_asks_for_no_count(lab):
    ladder(lab, OPUS)

    assert ask(lab.external(costUSD=50), "messages", user(prose(50_000))).status_code == 200
    assert not counts(lab)


def test_a_conversation_is_counted_once_though_every_cap_is_lowered(lab):
    ladder(lab, OPUS)
    run, history = lab.external(costUSD=0.9), [user(prose(20_000))]

    for turn in range(6):
        assert ask(run, "messages", *history, cap=32_000).status_code == 200
        history += [{"role": "assistant", "content": "Go on."}, user(prose(200, turn))]

    assert len(counts(lab)) == 1 and all(cap_of(call) < 32_000 for call in billed(lab))
    assert run.agrees_with(lab.sim.bill())


def test_calls_that_fit_side_by_side_do_not_wait_for_each_other(lab):
    ladder(lab, OPUS, latency=2)
    run = lab.external(costUSD=1)

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda n: ask(run, "messages", user(prose(20_000, n)), cap=500), range(6)))

    assert [answer.status_code for answer in answers] == [200] * 6
    assert max(call.time for call in billed(lab)) < min(call.ended for call in billed(lab))


def test_the_standard_tier_is_named_only_when_priority_cannot_be_paid_for(lab):
    ladder(lab, GPT, defaults_to_priority=True)
    run = lab.external(costUSD=0.25)

    statuses = [ask(run, "responses", user(prose(50_000, n))).status_code for n in range(3)]

    assert statuses == [200, 200, 429] and lab.sim.bill().usd < 0.25
    assert [call.body.get("service_tier") for call in billed(lab)] == [None, "default"]
    assert run.agrees_with(lab.sim.bill())


def test_a_tier_that_the_client_names_is_kept(lab):
    ladder(lab, GPT)

    answer = ask(lab.external(costUSD=0.1), "responses", user(prose(50_000)), service_tier="priority")

    assert answer.status_code == 429 and "at $2.50 a million" in answer.text


def test_a_provider_that_knows_no_tiers_gets_the_call_without_one(lab):
    ladder(lab, GPT, rejected_fields=("service_tier",))

    assert ask(lab.external(costUSD=0.1), "responses", user("Hello"), cap=8000).status_code == 200
    assert cap_of(billed(lab)[0]) < 5000


def test_our_cache_marks_are_dropped_only_from_a_call_that_they_alone_make_too_dear(lab):
    ladder(lab, OPUS, cache="anthropic")
    history = [user("Hello"), {"role": "assistant", "content": "Go on."}, user(prose(50_000))]

    for name, dollars in (("marked", 0.4), ("plain", 0.3)):
        run = lab.external(name, costUSD=dollars)
        assert ask(run, "chat", history[0]).status_code == 200
        assert ask(run, "chat", *history, cap=32_000).status_code == 200

    assert ["cache_control" in str(call.body) for call in billed(lab)] == [False, True, False, False]
    assert billed(lab)[-1].bill.usd < 0.3


def test_a_refusal_says_what_the_call_needed_and_no_region_is_changed_to_fit(lab):
    ladder(lab, FABLE)
    run = lab.external(costUSD=0.55)

    message = ask(run, "messages", user(prose(50_000))).json()["error"]["message"]

    assert (
        "for up to 51.03k tokens of input at $11.00 a million (the provider's count, with a margin) "
        "and 16 of output at $55.00 a million (the shortest answer)"
    ) in message
    assert not billed(lab) and "51.03k tokens of input" in run.status["start"]["hit"]["message"]


@pytest.mark.parametrize("status", [429, 500])
def test_a_count_that_fails_once_does_not_exhaust_the_run(lab, status):
    ladder(lab, OPUS)
    run = lab.external(costUSD=1)
    lab.sim.fault = Fault(status=status, times=1)

    assert ask(run, "messages", user(prose(50_000))).status_code == 200
    assert len(counts(lab)) == 2 and len(billed(lab)) == 1


@pytest.mark.slow
def test_a_count_that_keeps_failing_leaves_the_cheap_bound(lab):
    ladder(lab, OPUS)
    lab.sim.fault = Fault(status=500, times=3)

    answer = ask(lab.external(costUSD=1), "messages", user(prose(50_000)))

    assert answer.status_code == 429 and "a token for each byte" in answer.text and not billed(lab)


def image(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n" + struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{encoded(png)}"}}


def encoded(data):
    return base64.b64encode(data).decode()


def test_images_are_held_at_their_dimensions_where_the_provider_cannot_count(lab):
    ladder(lab, GPT, "compatible", image_tokens=630)
    run = lab.external(tokens="20k")
    unreadable = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{encoded(b'PNG')}"}}

    assert ask(run, "chat", user([image(1024, 1024)] * 10)).status_code == 200
    assert run.agrees_with(lab.sim.bill()) and cap_of(billed(lab)[0]) == 2000
    assert ask(run, "chat", user([unreadable])).status_code == 429


def pdf(pages, content=b"BT /F 9 Tf (Hello) Tj ET"):
    packed = zlib.compress(content)
    kids = " ".join(f"{number} 0 R" for number in range(4, pages + 4))
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {pages}/MediaBox[0 0 612 792]/Kids[{kids}]>>".encode(),
        b"<</Filter/FlateDecode/Length %d>>stream\n%b\nendstream" % (len(packed), packed),
        *[f"<</Type/Page/Parent 2 0 R/Contents 3 0 R{font}>>".encode()] * pages,
    ]
    file, table = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, text in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%b\nendobj\n" % (number, text)
    end = b"trailer<</Root 1 0 R/Size %d>>\nstartxref\n%d\n%%%%EOF" % (len(objects) + 1, len(file))
    return {
        "type": "file",
        "file": {"file_data": f"data:application/pdf;base64,{encoded(file + table + end)}"},
    }


def test_a_pdf_is_held_at_its_pages_and_text_where_the_provider_cannot_count(lab):
    ladder(lab, GPT, "compatible", rung={"contextWindow": "400k"})
    run = lab.external(tokens="40k")

    assert ask(run, "chat", user([pdf(3)])).status_code == 200
    assert run.agrees_with(lab.sim.bill())
    wordy = ask(run, "chat", user([pdf(1, b"BT /F 9 Tf (%b) Tj ET" % (b"word " * 10_000))]))
    assert wordy.status_code == 429 and "up to 51." in wordy.text


@pytest.mark.slow
def test_a_pdf_that_would_take_hours_to_read_keeps_the_cheap_bound(lab):
    ladder(lab, GPT, "compatible", rung={"contextWindow": "400k"})

    answer = ask(lab.external(tokens="40k"), "chat", user([pdf(500, b"BT /F 9 Tf (a) Tj ET\n" * 2_000_000)]))

    assert answer.status_code == 429 and "whole window" in answer.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "model", "wire"),
    [
        ("anthropic", FABLE, "responses"),
        ("openai", DEAR_GPT, "chat"),
        ("gemini", "gemini-2.5-pro", "messages"),
        ("bedrock", OPUS, "chat"),
    ],
)
def test_a_call_whose_worst_case_is_80_percent_of_what_is_left_is_sent_whole(lab, kind, model, wire):
    rate_in, rate_out = PRICES[model]
    on_bedrock = {
        "provider": {"region": "us-east-1"},
        "rung": {"price": {"inputUSDPerMillion": rate_in, "outputUSDPerMillion": rate_out}},
    }
    ladder(lab, model, kind, output_tokens=5000, **(on_bedrock if kind == "bedrock" else {}))
    for tokens, cap in ((2000, 500), (60_000, 1000)):
        dollars = round((tokens * rate_in + cap * rate_out) / 10**6 / 0.8, 6)
        run = lab.external(f"run-{tokens}", costUSD=dollars)

        assert ask(run, wire, user(prose(tokens)), cap=cap).status_code == 200
        assert billed(lab)[-1].usage.output == cap and 0.79 < billed(lab)[-1].bill.usd / dollars < 0.81


@pytest.mark.slow
@pytest.mark.parametrize(("model", "wire"), [(OPUS, "messages"), (FABLE, "chat"), (DEAR_GPT, "responses")])
def test_a_small_budget_is_usable_until_less_than_one_uncached_call_is_left(lab, model, wire):
    ladder(lab, model, output_tokens=500)
    rate_in, rate_out = PRICES[model]
    for dollars in (0.5, 1, 2):
        for tokens in (20_000, 40_000, 60_000):
            run, before = lab.external(f"run-{int(dollars * 100)}-{tokens}", costUSD=dollars), lab.sim.bill()
            history = [user(prose(tokens))]
            while (answer := ask(run, wire, *history, cap=32_000)).status_code == 200:
                history += [{"role": "assistant", "content": "Go on."}, user(prose(100, len(history)))]

            spent, turns = lab.sim.bill().usd - before.usd, len(history) // 2
            one_call = ((tokens + 108 * turns) * rate_in + 500 * rate_out) / 10**6
            left = (dollars - spent) / one_call
            print(f"{model} ${dollars} {tokens}: {turns} calls, {spent / dollars:.0%}, {left:.2f} calls left")
            assert answer.status_code == 429 and 0 <= left < 1
