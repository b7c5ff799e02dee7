"""A run's row while a batch is applied, and the gap between its ledger and its recorded calls."""

from dataclasses import asdict, dataclass, fields
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from boundedrun.api.records import RunRef
from boundedrun.core.budget.amount import NOTHING, Amount
from boundedrun.history.store.database import upsert
from boundedrun.history.store.tables import HOUR, SPEND, UNRECORDED, hours, runs


@dataclass
class RunRow:
    uid: str
    namespace: str
    name: str
    created_at: float
    active_at: float
    id: int = 0
    phase: str = ""
    reason: str = ""
    deleted_at: float | None = None
    oldest_at: float | None = None
    version: int = 0
    last_call: int = 0
    last_exchange: int = 0
    content_bytes: int = 0
    recorded_tokens: int = 0
    recorded_pico: int = 0
    recorded_calls: int = 0
    ledger_tokens: int = 0
    ledger_pico: int = 0
    ledger_calls: int = 0

    @property
    def recorded(self) -> Amount:
        return Amount(self.recorded_tokens, self.recorded_pico, self.recorded_calls)

    @property
    def gap(self) -> Amount:
        """A running run's ledger is sent less often than its calls, so it is often the one that is behind."""
        return Amount(self.ledger_tokens, self.ledger_pico, self.ledger_calls).beyond(self.recorded)

    def note_activity(self, at: float) -> None:
        self.active_at, self.oldest_at = max(self.active_at, at), min(self.oldest_at or at, at)


class RunRows:
    """The rows of the runs that one batch names. They are read together, and written back together."""

    def __init__(self, connection: Connection, refs: list[RunRef]) -> None:
        self._connection = connection
        wanted = {ref.uid: ref for ref in refs}
        self._rows = self._read(list(wanted))
        if new := [ref for uid, ref in wanted.items() if uid not in self._rows]:
            blanks = [RunRow(**asdict(ref), active_at=ref.created_at) for ref in new]
            connection.execute(insert(runs), [_without_id(row) for row in blanks])
            self._rows |= self._read([ref.uid for ref in new])
        self._gaps_before = {uid: row.gap for uid, row in self._rows.items()}

    def __getitem__(self, ref: RunRef) -> RunRow:
        return self._rows[ref.uid]

    def save(self) -> None:
        if not self._rows:
            return
        for row in self._rows.values():
            before = self._gaps_before[row.uid]
            if (closed := before.beyond(row.gap)) != NOTHING:
                self._narrow_gap(row, closed)
            if (opened := row.gap.beyond(before)) != NOTHING:
                upsert(self._connection, hours, [_gap_row(row, int(row.active_at // HOUR), opened)], add=True)
                row.note_activity(row.active_at)
        changed = [_without_id(row) | {"row": row.id} for row in self._rows.values()]
        self._connection.execute(update(runs).where(runs.c.id == bindparam("row")), changed)

    def _read(self, uids: list[str]) -> dict[str, RunRow]:
        found = self._connection.execute(select(runs).where(runs.c.uid.in_(uids))).mappings()
        return {row["uid"]: RunRow(**row) for row in found}

    def _narrow_gap(self, row: RunRow, closed: Amount) -> None:
        """Calls that arrive after the ledger that counted them take the place of the latest gaps."""
        is_gap = (hours.c.run == row.id) & (hours.c.model == UNRECORDED) & (hours.c.provider == UNRECORDED)
        for old in self._connection.execute(select(hours).where(is_gap).order_by(hours.c.hour.desc())).all():
            gap = Amount(old.unrecorded_tokens, old.pico, old.billed_calls)
            left, closed = gap.beyond(closed), closed.beyond(gap)
            if left == NOTHING:
                self._connection.execute(delete(hours).where(is_gap, hours.c.hour == old.hour))
            elif left != gap:
                upsert(self._connection, hours, [_gap_row(row, old.hour, left)])


def blank_hour(run: int, hour: int, role: str, provider: str, model: str) -> dict[str, Any]:
    key = {"run": run, "hour": hour, "role": role, "provider": provider, "model": model}
    return key | dict.fromkeys((*SPEND, "unconfirmed_pico", "unrecorded_tokens"), 0)


def _gap_row(row: RunRow, hour: int, gap: Amount) -> dict[str, Any]:
    amounts = {"unrecorded_tokens": gap.tokens, "pico": gap.pico, "billed_calls": gap.calls}
    return blank_hour(row.id, hour, UNRECORDED, UNRECORDED, UNRECORDED) | amounts


def _without_id(row: RunRow) -> dict[str, Any]:
    return {field.name: getattr(row, field.name) for field in fields(row) if field.name != "id"}
