"""The history's report, added up by day and by one other key."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from boundedrun.api.fields import Json
from boundedrun.cli.client.history import History
from boundedrun.cli.console import charts
from boundedrun.cli.console.formats import usd

NONE = "(none)"

_DAY_SECONDS = 86400
_SUMS = (
    "calls",
    "tokens",
    "inputTokens",
    "cachedTokens",
    "costUSD",
    "unconfirmedUSD",
    "savedUSD",
    "unrecordedUSD",
)


@dataclass(frozen=True)
class Report:
    total: Json
    groups: dict[str, Json]
    """The dearest first."""
    days: dict[str, Json]
    """Every day, the latest first."""
    chart: charts.Chart


def seconds_back(days: int, now: float) -> float:
    """To the start of the first day, so that no day but today is shown in part."""
    return (days - 1) * _DAY_SECONDS + now % _DAY_SECONDS


def fetch(history: History, namespace: str, key: str, days: int, now: float) -> Report:
    return of(history.report(namespace, by=["day", key], since=seconds_back(days, now)), key, days, now)


def of(lines: list[Json], key: str, days: int, now: float) -> Report:
    today = datetime.fromtimestamp(now, UTC).date()
    dates = [today - timedelta(back) for back in range(days)]
    by_day, by_group = _split(lines, "day"), grouped(lines, key)
    columns = []
    for date in reversed(dates):
        parts = [charts.Part(line[key] or NONE, line["costUSD"]) for line in by_day.get(date.isoformat(), [])]
        largest = sorted(parts, key=lambda part: -part.amount)[: charts.COLOURS]
        label = f"{date:%b} {date.day}"
        tip = [
            f"{label}: {usd(sum(part.amount for part in parts))}",
            *(f"{p.series}: {usd(p.amount)}" for p in largest),
        ]
        columns.append(charts.Column(label, "\n".join(tip), parts))
    legend = charts.colours((name, sums["costUSD"]) for name, sums in by_group.items())
    daily = {date.isoformat(): _added(by_day.get(date.isoformat(), [])) for date in dates}
    return Report(_added(daily.values()), by_group, daily, charts.columns(columns, legend))


def grouped(lines: list[Json], key: str) -> dict[str, Json]:
    sums = {name: _added(group) for name, group in _split(lines, key).items()}
    return dict(sorted(sums.items(), key=lambda pair: -pair[1]["costUSD"]))


def _split(lines: list[Json], key: str) -> dict[str, list[Json]]:
    groups: dict[str, list[Json]] = {}
    for line in lines:
        groups.setdefault(line[key] or NONE, []).append(line)
    return groups


def _added(lines: Iterable[Json]) -> Json:
    lines = list(lines)
    return {name: sum(line[name] for line in lines) for name in _SUMS}
