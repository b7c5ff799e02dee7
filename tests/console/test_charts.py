"""A chart's shapes measure what its axis says."""

import random
from itertools import pairwise

import pytest

from boundedrun.cli.console import charts, run_charts, spend_report
from boundedrun.cli.console.charts import Column, Part


def dollars_at(chart, y):
    return float(chart.y_ticks[-1].text.strip("$").replace(",", "")) * (100 - y) / 100


def test_columns_of_any_size_fit_the_plot_and_read_true_against_the_axis():
    chance = random.Random(1)
    for _ in range(300):
        scale = 10 ** chance.uniform(-4, 5)
        parts = [Part(str(n), chance.random() * scale, pale=n % 2 == 0) for n in range(chance.randint(1, 12))]

        chart = charts.columns([Column("", "", parts)], charts.colours((p.series, p.amount) for p in parts))

        blocks = chart.bands[0].blocks
        assert -0.1 <= blocks[-1].top < 55 and 3 <= len(chart.y_ticks) <= 5
        assert dollars_at(chart, blocks[-1].top) == pytest.approx(
            sum(part.amount for part in parts), rel=0.01
        )
        assert all(above.top + above.height == pytest.approx(below.top) for below, above in pairwise(blocks))


def test_spend_climbs_under_a_ceiling_that_steps_up_when_it_is_raised():
    chart = charts.spend_over_time(
        [(10, 0.5), (20, 0.5), (60, 0.5)], [(0, 1), (50, 2)], [(50, "raised")], 100
    )

    assert chart.line == "M0 100.0H10.0V75.0H20.0V50.0H60.0V25.0H100"
    assert chart.ceiling == "M0.0 50.0H50.0M50.0 0.0H100.0" and chart.marks == [(50, "raised")]
    assert chart.bands[2].tip.endswith("$1.00 of $1.00") and chart.bands[3].tip.endswith("$1.50 of $2.00")


def test_a_far_higher_ceiling_does_not_flatten_the_spend():
    chart = charts.spend_over_time([(10, 2)], [(0, 1000)], [], 20)

    assert chart.y_ticks[-1].text == "$2.00" and chart.ceiling == ""


def test_a_free_run_with_one_call_still_has_axes():
    chart = charts.spend_over_time([(5, 0)], [(5, 0)], [], 5)

    assert chart.y_ticks[0].text == "$0" and chart.line == "M0 100.0H100"


def test_many_calls_are_averaged_by_model_with_cached_input_apart():
    tokens = {"inputTokens": 1000, "cachedTokens": 800, "outputTokens": 100}
    steps = [
        {"at": "first", "model": "big", "calls": 300, "costUSD": 300, "cachedUSD": 100, **tokens},
        {"at": "first", "model": "small", "calls": 100, "costUSD": 100, "cachedUSD": 0, **tokens},
        {"at": "second", "model": "big", "calls": 50, "costUSD": 25, "cachedUSD": 0, **tokens},
    ]

    first, second = run_charts.cost_of_the_average_call(steps).bands

    assert [(b.colour, b.pale, b.height) for b in first.blocks] == [
        (0, True, 25),
        (0, False, 50),
        (1, False, 25),
    ]
    assert second.tip.startswith("Average of calls 401 to 450\nbig: $0.50")


def test_a_report_has_every_day_and_its_groups_add_up_to_its_total():
    def line(day, team, usd):
        sums = (
            "calls",
            "tokens",
            "inputTokens",
            "cachedTokens",
            "unconfirmedUSD",
            "savedUSD",
            "unrecordedUSD",
        )
        return {"day": f"1970-01-0{day}", "team": team, "costUSD": usd} | dict.fromkeys(sums, 1)

    report = spend_report.of([line(1, "a", 1), line(3, "a", 2), line(3, "", 4)], "team", 3, now=2.5 * 86400)

    assert [day["costUSD"] for day in report.days.values()] == [6, 0, 1]
    assert {name: sums["costUSD"] for name, sums in report.groups.items()} == {"(none)": 4, "a": 3}
    assert report.total["costUSD"] == 7 and spend_report.seconds_back(3, 2.5 * 86400) == 2.5 * 86400
