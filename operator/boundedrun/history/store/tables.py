"""The tables as they are now. A change here needs a file in `migrations/versions`.

Times are seconds since 1970, and money is in 10^-12 dollars.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

HOUR = 3600
UNRECORDED = "(unrecorded)"
"""The role, provider and model of spend that is in a run's ledger, and in no recorded call."""
SPEND = (
    *("billed_calls", "input_tokens", "cached_tokens", "output_tokens"),
    *("pico", "cached_pico", "saved_pico"),
)
"""The columns of a call that add up."""

schema = MetaData()


def _key(name: str, kind: Any = BigInteger) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _columns(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


senders = Table(
    "senders",
    schema,
    _key("name", Text),
    *_columns(BigInteger, "sequence"),
    *_columns(Double, "heard_at"),
)

runs = Table(
    "runs",
    schema,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    *_columns(Text, "uid", "namespace", "name", "phase", "reason"),
    *_columns(Double, "created_at", "active_at"),
    Column("deleted_at", Double),
    Column("oldest_at", Double),  # nothing that is kept of the run is older; null if nothing is kept
    *_columns(BigInteger, "version", "last_call", "last_exchange", "content_bytes"),
    *_columns(BigInteger, "recorded_tokens", "recorded_pico", "recorded_calls"),
    *_columns(BigInteger, "ledger_tokens", "ledger_pico", "ledger_calls"),
    Index("runs_by_uid", "uid", unique=True),
    Index("runs_by_name", "namespace", "name"),
)

manifests = Table("manifests", schema, _key("run", Integer), *_columns(LargeBinary, "body"))

labels = Table(
    "labels", schema, _key("run"), _key("key", Text), *_columns(Text, "value"), sqlite_with_rowid=False
)

budget_changes = Table(
    "budget_changes",
    schema,
    _key("run"),
    _key("generation"),
    *_columns(Double, "at"),
    *_columns(JSON, "change"),
)

# Without a rowid, SQLite keeps the calls of one run side by side.
calls = Table(
    "calls",
    schema,
    _key("run"),
    _key("number"),
    *_columns(Double, "at", "seconds"),
    *_columns(BigInteger, "start", "times", "input_bound", *SPEND),
    *_columns(Text, "role", "provider", "model", "outcome"),
    *_columns(Boolean, "confirmed", "refused", "missed_cache", "repeat"),
    *_columns(JSON, "tools"),
    sqlite_with_rowid=False,
)

# The sums of `calls`, and the gaps. Reports read only these, so their cost does not grow with the calls.
hours = Table(
    "hours",
    schema,
    _key("run"),
    _key("hour"),
    *(_key(name, Text) for name in ("role", "provider", "model")),
    *_columns(BigInteger, *SPEND, "unconfirmed_pico", "unrecorded_tokens"),
    sqlite_with_rowid=False,
)

logs = Table(
    "logs",
    schema,
    _key("namespace", Text),
    _key("uid", Text),
    _key("start"),
    _key("part", Text),
    *_columns(Double, "at"),
    *_columns(LargeBinary, "body"),
    Index("logs_by_time", "at"),
)

messages = Table(
    "messages",
    schema,
    _key("run"),
    _key("digest", Text),
    *_columns(Double, "at"),
    *_columns(LargeBinary, "body"),
)

exchanges = Table(
    "exchanges",
    schema,
    _key("run"),
    _key("number"),
    *_columns(Text, "name", "role", "model", "outcome"),
    *_columns(Double, "at"),
    *_columns(BigInteger, "start", "earlier", "missed"),
    *_columns(JSON, "prompt", "answer"),  # lists of digests
    Index("exchanges_by_name", "run", "name"),
)
