"""Deletes what is older than the retention, a little at a time, so that new records do not wait long."""

from sqlalchemy import Connection, delete, func, select, tuple_, update

from boundedrun.history.store import tables
from boundedrun.history.store.tables import HOUR, calls, exchanges, hours, logs, messages, runs, senders

_RUNS_AT_ONCE = 50
_ROWS_AT_ONCE = 20_000
_LOGS_AT_ONCE = 500
_SENDERS_KEPT_SECONDS = 30 * 86400


def expire_some(connection: Connection, cutoff: float) -> bool:
    """Says whether there may be more to delete. The cutoff is moved back to a whole hour."""
    cutoff -= cutoff % HOUR
    connection.execute(delete(senders).where(senders.c.heard_at < cutoff - _SENDERS_KEPT_SECONDS))
    old_logs = select(*logs.primary_key).where(logs.c.at < cutoff).limit(_LOGS_AT_ONCE)
    if connection.execute(delete(logs).where(tuple_(*logs.primary_key).in_(old_logs))).rowcount:
        return True
    if old := connection.scalars(
        select(runs.c.id).where(runs.c.oldest_at < cutoff).limit(_RUNS_AT_ONCE)
    ).all():
        for run in old:
            if not _trim(connection, run, cutoff):
                break
        return True
    # A run that still exists keeps its row. Without its totals, all that it had spent would show as a gap.
    gone = select(runs.c.id).where(runs.c.deleted_at < cutoff, runs.c.oldest_at.is_(None))
    forgotten = connection.scalars(gone.limit(_RUNS_AT_ONCE)).all()
    for table in (tables.manifests, tables.labels, tables.budget_changes):
        connection.execute(delete(table).where(table.c.run.in_(forgotten)))
    connection.execute(delete(runs).where(runs.c.id.in_(forgotten)))
    return bool(forgotten)


def _trim(connection: Connection, run: int, cutoff: float) -> bool:
    """Says whether it has finished with this run."""
    old = select(calls.c.number).where(calls.c.run == run, calls.c.at < cutoff).limit(_ROWS_AT_ONCE)
    deleted = connection.execute(delete(calls).where(calls.c.run == run, calls.c.number.in_(old)))
    if deleted.rowcount == _ROWS_AT_ONCE:
        return False
    connection.execute(delete(hours).where(hours.c.run == run, hours.c.hour < int(cutoff // HOUR)))
    for table in (exchanges, messages):
        connection.execute(delete(table).where(table.c.run == run, table.c.at < cutoff))
    kept_bytes = select(func.coalesce(func.sum(func.length(messages.c.body)), 0)).where(messages.c.run == run)
    active_at = connection.scalar(select(runs.c.active_at).where(runs.c.id == run))
    left = {
        "oldest_at": cutoff if active_at >= cutoff else None,
        "content_bytes": kept_bytes.scalar_subquery(),
    }
    connection.execute(update(runs).where(runs.c.id == run).values(left))
    return True
