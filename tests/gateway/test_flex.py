"""A rung at the flex tier, with the same model's standard rung below it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from boundedrun.dev.simulator import Fault

FLEX = {"provider": "sim", "model": "gpt-5", "serviceTier": "flex"}
STANDARD = {"provider": "sim", "model": "gpt-5"}


def ladder(lab, *rungs, **provider):
    model = lab.sim.model("gpt-5", input_usd_per_million=1.25, output_usd_per_million=10)
    provider = {"type": "openai", "protocols": None} | provider
    return model, lab.ladder(providers=[lab.provider(**provider)], worker=list(rungs))["status"]


def tiers(lab):
    return [call.body.get("service_tier") for call in lab.sim.calls()]


def test_calls_of_every_protocol_are_sent_and_charged_at_flex(lab):
    _, status = ladder(lab, FLEX, STANDARD, protocols=["messages", "chat", "responses"])
    run = lab.external()
    said = [{"role": "user", "content": "hello"}]

    answers = [
        run.chat(service_tier="priority"),
        run.chat(stream=True),
        run.request("POST", "/v1/responses", json={"model": "gpt-5", "input": "hello"}),
        run.request("POST", "/v1/messages", json={"model": "worker", "messages": said, "max_tokens": 50}),
    ]

    assert {answer.headers["x-boundedrun-model"] for answer in answers} == {"sim/gpt-5:flex"}
    assert tiers(lab) == ["flex"] * 4 and run.agrees_with(lab.sim.bill())
    assert [rung["price"]["outputUSDPerMillion"] for rung in status["rungs"]] == [5, 10]


@pytest.mark.parametrize(("kind", "tokens"), [("openai", 15_000), ("compatible", 10_000)])
def test_a_call_is_held_at_the_flex_price_only_where_no_other_tier_can_serve_it(lab, kind, tokens):
    ladder(lab, FLEX, type=kind)
    run = lab.external(costUSD=0.1)

    assert run.chat(max_tokens=15_000).status_code == 200

    body = lab.sim.calls()[0].body
    assert tokens - 500 < (body.get("max_completion_tokens") or body["max_tokens"]) <= tokens


@pytest.mark.parametrize(
    ("fault", "reason"), [(Fault("no_capacity"), "NoCapacity"), (Fault(status=429, times=1), "RateLimited")]
)
@pytest.mark.slow
def test_with_no_capacity_calls_step_down_and_the_standard_rung_keeps_its_pace(lab, fault, reason):
    model, _ = ladder(lab, FLEX, STANDARD)
    run = lab.external(fallback="Never")
    model.fault = fault

    answer = run.chat()

    assert answer.headers["x-boundedrun-model"] == "sim/gpt-5"
    assert answer.headers["x-boundedrun-skipped"] == f"sim/gpt-5:flex ({reason})"
    assert tiers(lab) == ["flex", None]
    model.latency = 1.5
    with ThreadPoolExecutor(4) as pool:
        assert {each.status_code for each in pool.map(lambda _: run.chat(), range(4))} == {200}
    assert lab.sim.peak_concurrency >= 4
    assert run.agrees_with(lab.sim.bill())
    assert lab.cluster.get("ladders", None, lab.ladder_name)["status"]["rungs"][1]["up"]


def test_a_client_that_asks_for_flex_itself_rests_no_standard_rung(lab):
    model, _ = ladder(lab, STANDARD)
    run = lab.external()
    model.fault = Fault("no_capacity")

    refused = run.chat(service_tier="flex")

    assert (refused.status_code, refused.json()["error"]["code"]) == (429, "flex_unavailable")
    assert run.chat().status_code == 200 and tiers(lab) == ["flex", None]


def test_a_model_that_has_no_flex_tier_is_served_by_the_next_rung(lab):
    model, _ = ladder(lab, FLEX, STANDARD)
    run = lab.external()
    model.rejected_fields = ("service_tier",)

    assert run.chat().headers["x-boundedrun-model"] == "sim/gpt-5"


def test_a_flex_call_may_outlast_the_providers_timeout(lab):
    model, _ = ladder(lab, FLEX, STANDARD, timeout="1s")
    run = lab.external()
    model.latency = 1.5

    assert run.chat().headers["x-boundedrun-model"] == "sim/gpt-5:flex"


def test_another_tier_or_a_provider_with_no_flex_tier_is_refused(lab):
    with pytest.raises(Exception, match="Unsupported value"):
        ladder(lab, FLEX | {"serviceTier": "priority"})
    with pytest.raises(Exception, match="serviceTier needs a provider of one of the types openai"):
        ladder(lab, FLEX, type="anthropic")
