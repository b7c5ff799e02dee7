"""Applies a sender's batch of records, once."""

import logging
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select, update
from sqlalchemy.exc import OperationalError

from boundedrun.api.fields import parse_time
from boundedrun.api.ledger import Ledger
from boundedrun.api.records import (
    AnswerRecord,
    CallRecord,
    CensusRecord,
    LogRecord,
    PromptRecord,
    Record,
    RunRecord,
)
from boundedrun.core.budget import ledger
from boundedrun.history.store import tables, transcripts
from boundedrun.history.store.database import is_nearly_full, packed, upsert
from boundedrun.history.store.run_rows import RunRow, RunRows, blank_hour
from boundedrun.history.store.tables import HOUR, SPEND, runs, senders

log = logging.getLogger(__name__)

_CALL_FIELDS = [column.name for column in tables.calls.columns if not column.primary_key]


def apply(connection: Connection, sender: str, sequence: int, records: Sequence[Record], now: float) -> bool:
    """Says whether every earlier batch of this sender is here. After a restore from a backup, not all are."""
    last = connection.scalar(select(senders.c.sequence).where(senders.c.name == sender)) or 0
    if sequence <= last:
        return True
    upsert(connection, senders, [{"name": sender, "sequence": sequence, "heard_at": now}])
    _add_all_that_can_be(connection, records)
    return sequence == last + 1


def _add_all_that_can_be(connection: Connection, records: Sequence[Record]) -> None:
    """A batch mixes tenants, and is sent until it is taken. So one bad record must not fail it."""
    try:
        with connection.begin_nested():
            _add(connection, records)
    except OperationalError:
        raise  # The database is at fault, and the sender will try again.
    except Exception as error:  # noqa: BLE001 - Whatever the fault, it would come again at each try.
        if len(records) > 1:
            _add_all_that_can_be(connection, records[: len(records) // 2])
            _add_all_that_can_be(connection, records[len(records) // 2 :])
        elif records:  # The error's text could quote a prompt.
            log.error(
                "a %s record cannot be stored, and is left out: %s", records[0].kind, type(error).__name__
            )


def _add(connection: Connection, records: Sequence[Record]) -> None:
    rows = RunRows(
        connection, [each.run for each in records if not isinstance(each, LogRecord | CensusRecord)]
    )
    _add_calls(connection, rows, [each for each in records if isinstance(each, CallRecord)])
    # Content and logs are most of the bytes, so they give way while there is still room for calls.
    has_room = not is_nearly_full(connection)
    for record in records:
        match record:
            case RunRecord():
                _see_run(connection, rows[record.run], record)
            case LogRecord() if has_room:
                _keep_log(connection, record)
            case PromptRecord():
                transcripts.add_prompt(connection, rows[record.run], record, has_room=has_room)
            case AnswerRecord():
                transcripts.add_answer(connection, rows[record.run], record)
    rows.save()
    for census in (each for each in records if isinstance(each, CensusRecord)):
        _mark_deleted(connection, census)


def _add_calls(connection: Connection, rows: RunRows, records: list[CallRecord]) -> None:
    calls: list[dict[str, Any]] = []
    hours: dict[tuple[int, int, str, str, str], dict[str, Any]] = {}
    for record in records:
        row = rows[record.run]
        row.last_call += 1
        row.recorded_tokens += record.input_tokens + record.output_tokens
        row.recorded_pico += record.pico
        row.recorded_calls += record.billed_calls
        row.note_activity(record.at)
        call = {name: getattr(record, name) for name in _CALL_FIELDS}
        calls.append(call | {"run": row.id, "number": row.last_call})
        if record.billed_calls or record.pico or record.input_tokens or record.output_tokens:
            key = (row.id, int(record.at // HOUR), record.role, record.provider, record.model)
            sums = hours.get(key) or hours.setdefault(key, blank_hour(*key))
            for name in SPEND:
                sums[name] += call[name]
            sums["unconfirmed_pico"] += 0 if record.confirmed else record.pico
    if calls:
        connection.execute(insert(tables.calls), calls)
    upsert(connection, tables.hours, list(hours.values()), add=True)


def _see_run(connection: Connection, row: RunRow, record: RunRecord) -> None:
    if record.version <= row.version:
        return
    status = record.manifest.get("status", {})
    row.version, row.deleted_at = record.version, record.deleted_at
    row.phase, row.reason = status.get("phase", "Pending"), status.get("reason", "")
    spent = ledger.own_spend(Ledger.model_validate(status.get("ledger", {})))
    row.ledger_tokens, row.ledger_pico, row.ledger_calls = spent
    row.note_activity(record.active_at)
    upsert(connection, tables.manifests, [{"run": row.id, "body": packed(record.manifest)}])

    connection.execute(delete(tables.labels).where(tables.labels.c.run == row.id))
    labels = record.manifest["metadata"].get("labels", {}).items()
    upsert(connection, tables.labels, [{"run": row.id, "key": key, "value": value} for key, value in labels])
    changes = [
        {"run": row.id, "generation": each["generation"], "at": parse_time(each["at"]), "change": each}
        for each in status.get("budgetChanges") or []
    ]
    upsert(connection, tables.budget_changes, changes)


def _keep_log(connection: Connection, record: LogRecord) -> None:
    key = {name: getattr(record, name) for name in ("namespace", "uid", "start", "part", "at")}
    upsert(connection, tables.logs, [key | {"body": packed(record.text)}])


def _mark_deleted(connection: Connection, census: CensusRecord) -> None:
    """For the runs that were deleted while no operator was watching."""
    alive = set(census.uids)
    known = select(runs.c.id, runs.c.uid).where(runs.c.deleted_at.is_(None), runs.c.created_at < census.at)
    if gone := [{"row": row.id} for row in connection.execute(known) if row.uid not in alive]:
        connection.execute(
            update(runs).where(runs.c.id == bindparam("row")).values(deleted_at=census.at), gone
        )
