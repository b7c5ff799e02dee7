"""Spend, added up: by any keys over many runs, and over time for one."""

import math
from collections.abc import Sequence
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, Double, case, cast, func, literal_column, select

from boundedrun.api import units
from boundedrun.api.fields import Json, show_time
from boundedrun.history.store.queries import Scope
from boundedrun.history.store.run_rows import RunRow
from boundedrun.history.store.tables import HOUR, SPEND, UNRECORDED, calls, hours, labels, runs

MOST_ROWS = 100_000
_MOST_KEYS = 8
_MOST_CALLS_READ = 200_000
"""The timeline of a run with more is drawn from its hours."""
_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800)
_KEYS: dict[str, ColumnElement[Any]] = {
    "namespace": runs.c.namespace,
    "run": runs.c.name,
    "role": hours.c.role,
    "provider": hours.c.provider,
    "model": hours.c.model,
    "day": hours.c.hour // 24,
    "hour": hours.c.hour,
}


class BadReport(ValueError):
    pass


def report(connection: Connection, scope: Scope, by: Sequence[str], since: float) -> list[Json]:
    """It counts from the beginning of the hour that `since` is in."""
    if len(by) > _MOST_KEYS:
        raise BadReport(f"a report takes at most {_MOST_KEYS} keys")
    source: Any = runs.join(hours, hours.c.run == runs.c.id)
    keys: list[ColumnElement[Any]] = []
    for name in by:
        if name.startswith("label:") and name != "label:":
            label = labels.alias()
            source = source.outerjoin(label, (label.c.run == runs.c.id) & (label.c.key == name[6:]))
            keys.append(func.coalesce(label.c.value, ""))
        elif name in _KEYS:
            keys.append(_KEYS[name])
        else:
            raise BadReport(f"cannot report by {name!r}: the keys are {', '.join(_KEYS)} and label:KEY")
    first_hour = int(since // HOUR)
    gap = case((hours.c.provider == UNRECORDED, hours.c.pico), else_=0)
    query = select(*keys, *_sums(*_HOUR_SUMS, gap)).select_from(source)
    query = query.where(scope.condition, runs.c.active_at >= first_hour * HOUR, hours.c.hour >= first_hour)
    # SQLite groups by sorting, which takes half as long if the first key is a number.
    order = sorted(range(len(by)), key=lambda index: by[index] not in ("day", "hour"))
    rows = connection.execute(query.group_by(*_positions(*order)).limit(MOST_ROWS + 1)).all()
    if len(rows) > MOST_ROWS:
        raise BadReport(f"the report has over {MOST_ROWS:,} rows: use fewer keys or a shorter time")
    return [
        {name: _shown(name, value) for name, value in zip(by, row, strict=False)}
        | _spend(row[len(by) : -1])
        | {"unrecordedUSD": units.to_usd(row[-1])}
        for row in sorted(map(tuple, rows))
        if row[-1] is not None  # with no keys, SQL sums even no rows
    ]


def timeline(connection: Connection, row: RunRow, points: int) -> Json:
    """Steps are round lengths of time, and there are about `points` of them at most."""
    is_recorded = (hours.c.run == row.id) & (hours.c.provider != UNRECORDED)
    span = connection.execute(select(func.min(hours.c.hour), func.max(hours.c.hour)).where(is_recorded)).one()
    if span[0] is None:
        return {"stepSeconds": 1, "items": []}
    began = max(span[0] * HOUR, row.oldest_at or 0)
    least = max(min((span[1] + 1) * HOUR, row.active_at) - began, 1) / points
    step = next((step for step in _STEPS if step >= least), None)
    if step is None or row.last_call > _MOST_CALLS_READ:
        step = math.ceil(least / HOUR) * HOUR
        query = select(hours.c.hour // (step // HOUR), hours.c.provider, hours.c.model, *_sums(*_HOUR_SUMS))
        query = query.where(is_recorded)
    else:
        unconfirmed = case((calls.c.confirmed, 0), else_=calls.c.pico)
        sums = _sums(*(calls.c[name] for name in SPEND), unconfirmed, literal_column("0"))
        millisecond = cast(calls.c.at * 1000, BigInteger)
        query = select(millisecond // (step * 1000), calls.c.provider, calls.c.model, *sums)
        query = query.where(calls.c.run == row.id, (calls.c.billed_calls > 0) | (calls.c.pico > 0))
    found = connection.execute(query.group_by(*_positions(0, 1, 2)).order_by(*_positions(0, 1, 2)))
    items = [
        {"at": show_time(index * step), "provider": provider, "model": model} | _spend(sums)
        for index, provider, model, *sums in found
    ]
    return {"stepSeconds": step, "items": items}


_HOUR_SUMS = [hours.c[name] for name in (*SPEND, "unconfirmed_pico", "unrecorded_tokens")]


def _sums(*columns: ColumnElement[Any]) -> list[ColumnElement[Any]]:
    """In floating point: ten million dollars would overflow 64 bits of 10^-12 dollars."""
    return [func.sum(cast(column, Double)) for column in columns]


def _positions(*indexes: int) -> list[ColumnElement[Any]]:
    """PostgreSQL does not see that two expressions are the same if each has its own parameters."""
    return [literal_column(str(index + 1)) for index in indexes]


def _shown(key: str, value: Any) -> str:
    if key == "day":
        return show_time(value * 24 * HOUR)[:10]
    return show_time(value * HOUR) if key == "hour" else str(value)


def _spend(sums: Sequence[Any]) -> Json:
    billed, tokens_in, cached, tokens_out, pico, cached_pico, saved, unconfirmed, unrecorded = map(int, sums)
    return {
        "calls": billed,
        "tokens": tokens_in + tokens_out + unrecorded,
        "inputTokens": tokens_in,
        "cachedTokens": cached,
        "outputTokens": tokens_out,
        "costUSD": units.to_usd(pico),
        "cachedUSD": units.to_usd(cached_pico),
        "unconfirmedUSD": units.to_usd(unconfirmed),
        "savedUSD": units.to_usd(saved),
    }
