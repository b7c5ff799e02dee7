"""Reads runs, their calls and their logs, in the shapes that the API gives."""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, and_, select, true

from boundedrun.api import units
from boundedrun.api.fields import Json, show_time
from boundedrun.core.budget.amount import Amount
from boundedrun.history.store.database import unpacked
from boundedrun.history.store.run_rows import RunRow
from boundedrun.history.store.tables import budget_changes, calls, labels, logs, manifests, runs

ORDERS = ("oldest", "newest", "dearest")


class Scope(NamedTuple):
    """The runs that a reader may see."""

    namespace: str = ""
    """Empty for every namespace."""
    made_at: float = 0
    """When the namespace was made. Older runs were in another namespace that had its name."""

    @property
    def condition(self) -> ColumnElement[bool]:
        if not self.namespace:
            return true()
        return and_(runs.c.namespace == self.namespace, runs.c.created_at >= self.made_at)


def find_run(connection: Connection, scope: Scope, name: str, uid: str) -> RunRow | None:
    """Without a UID, the newest run of that name."""
    query = select(runs).where(scope.condition, runs.c.name == name, runs.c.uid == uid if uid else true())
    found = connection.execute(query.order_by(runs.c.created_at.desc(), runs.c.id.desc()).limit(1))
    return next((RunRow(**row) for row in found.mappings()), None)


def list_runs(connection: Connection, scope: Scope, only_deleted: bool, before: int, limit: int) -> Json:
    query = select(runs).where(scope.condition, runs.c.id < before if before else true())
    if only_deleted:
        query = query.where(runs.c.deleted_at.is_not(None))
    found = connection.execute(query.order_by(runs.c.id.desc()).limit(limit + 1)).mappings()
    rows = [RunRow(**row) for row in found]
    items = _summaries(connection, rows[:limit])
    return {"items": items, "next": str(rows[limit - 1].id) if len(rows) > limit else None}


def describe_run(connection: Connection, row: RunRow) -> Json:
    manifest = connection.scalar(select(manifests.c.body).where(manifests.c.run == row.id))
    changes = select(budget_changes.c.change).where(budget_changes.c.run == row.id)
    tails = select(logs.c.start, logs.c.part, logs.c.at).where(_is_log_of(row))
    return _summaries(connection, [row])[0] | {
        "run": unpacked(manifest) if manifest else None,
        "budgetChanges": list(connection.scalars(changes.order_by(budget_changes.c.generation))),
        "logs": [
            {"start": start, "part": part, "at": show_time(at)}
            for start, part, at in connection.execute(tails.order_by(logs.c.start, logs.c.part))
        ],
    }


def list_calls(connection: Connection, row: RunRow, order: str, after: int, limit: int) -> Json:
    """The dearest calls have one page only."""
    query, number = select(calls).where(calls.c.run == row.id), calls.c.number
    if order == "dearest":
        query = query.order_by(calls.c.pico.desc(), number)
    elif order == "newest":
        query = query.where(number < after if after else true()).order_by(number.desc())
    else:
        query = query.where(number > after).order_by(number)
    found = connection.execute(query.limit(limit + 1)).all()
    has_more = len(found) > limit and order != "dearest"
    return {
        "items": [_call(each) for each in found[:limit]],
        "next": str(found[limit - 1].number) if has_more else None,
        "gap": _amount(row.gap),
    }


def read_log(connection: Connection, row: RunRow, start: int, part: str) -> Json | None:
    """With no start, the latest that has a log."""
    query = select(logs).where(
        _is_log_of(row), logs.c.part == part, logs.c.start == start if start else true()
    )
    if log := connection.execute(query.order_by(logs.c.start.desc()).limit(1)).first():
        return {"start": log.start, "part": log.part, "at": show_time(log.at), "text": unpacked(log.body)}
    return None


def _is_log_of(row: RunRow) -> ColumnElement[bool]:
    return and_(logs.c.namespace == row.namespace, logs.c.uid == row.uid)


def _summaries(connection: Connection, rows: list[RunRow]) -> list[Json]:
    labels_of: dict[int, dict[str, str]] = {row.id: {} for row in rows}
    for run, key, value in connection.execute(select(labels).where(labels.c.run.in_(labels_of))):
        labels_of[run][key] = value
    return [
        {
            "namespace": row.namespace,
            "name": row.name,
            "uid": row.uid,
            "createdAt": show_time(row.created_at),
            "activeAt": show_time(row.active_at),
            "deletedAt": row.deleted_at and show_time(row.deleted_at),
            "phase": row.phase,
            "reason": row.reason,
            "labels": labels_of[row.id],
            "recorded": _amount(row.recorded),
            "gap": _amount(row.gap),
        }
        for row in rows
    ]


def _amount(amount: Amount) -> Json:
    return {"calls": amount.calls, "tokens": amount.tokens, "costUSD": units.to_usd(amount.pico)}


def _call(call: Row[Any]) -> Json:
    return {
        "number": call.number,
        "start": call.start,
        "at": show_time(call.at),
        "role": call.role,
        "provider": call.provider,
        "model": call.model,
        "outcome": call.outcome,
        "refused": call.refused,
        "times": call.times,
        "inputTokens": call.input_tokens,
        "cachedTokens": call.cached_tokens,
        "outputTokens": call.output_tokens,
        "inputBound": call.input_bound,
        "costUSD": units.to_usd(call.pico),
        "cachedUSD": units.to_usd(call.cached_pico),
        "savedUSD": units.to_usd(call.saved_pico),
        "confirmed": call.confirmed,
        "seconds": round(call.seconds, 3),
        "tools": call.tools,
        "missedCache": call.missed_cache,
        "repeat": call.repeat,
    }
