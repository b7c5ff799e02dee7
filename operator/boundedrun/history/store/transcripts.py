"""Prompts and answers. A run's messages are kept under their digests, so each is kept once."""

import hashlib

import orjson
from sqlalchemy import Connection, insert, select, update

from boundedrun.api.fields import Json, show_time
from boundedrun.api.records import AnswerRecord, PromptRecord
from boundedrun.history.store.database import packed, unpacked
from boundedrun.history.store.run_rows import RunRow
from boundedrun.history.store.tables import exchanges, messages

MOST_BYTES_PER_RUN = 256 * 2**20
"""After compression. It keeps one run from filling the database for everyone."""
_EXCHANGE_BYTES = 200
_PAGE_CHARACTERS = 4 * 2**20
_DIGESTS_PER_QUERY = 5000
_NOT_KEPT = {"role": "note", "text": "(this message is no longer kept)", "calls": []}


def add_prompt(connection: Connection, row: RunRow, record: PromptRecord, *, has_room: bool) -> None:
    if not has_room or row.content_bytes >= MOST_BYTES_PER_RUN:
        _count_as_missed(connection, row)
        return
    row.note_activity(record.at)
    _, unseen = _keep(connection, row, record.background)
    latest, _ = _keep(connection, row, record.latest)
    row.last_exchange += 1
    row.content_bytes += _EXCHANGE_BYTES
    earlier = record.known + len(record.background) - len(unseen)
    connection.execute(
        insert(exchanges),
        {"run": row.id, "number": row.last_exchange, "name": record.exchange, "at": record.at}
        | {"start": record.start, "role": record.role, "earlier": earlier, "missed": record.missed}
        | {"prompt": unseen + latest, "answer": [], "model": "", "outcome": ""},
    )


def add_answer(connection: Connection, row: RunRow, record: AnswerRecord) -> None:
    """A request and its retries are one exchange, which keeps the first whole answer."""
    unanswered = select(exchanges.c.number).where(
        exchanges.c.run == row.id, exchanges.c.name == record.exchange, exchanges.c.outcome != "Answered"
    )
    if number := connection.scalar(unanswered):
        digests, _ = _keep(connection, row, record.messages)
        change = update(exchanges).where(exchanges.c.run == row.id, exchanges.c.number == number)
        connection.execute(change.values(answer=digests, model=record.model, outcome=record.outcome))


def page(connection: Connection, row: RunRow, after: int, limit: int) -> Json:
    wanted = select(exchanges).where(exchanges.c.run == row.id, exchanges.c.number > after)
    items: list[Json] = []
    size = 0
    for exchange in connection.execute(wanted.order_by(exchanges.c.number).limit(limit)).all():
        bodies = _bodies(connection, row, exchange.prompt + exchange.answer)
        items.append(
            {name: getattr(exchange, name) for name in ("number", "start", "role", "model", "outcome")}
            | {"at": show_time(exchange.at), "earlier": exchange.earlier, "missed": exchange.missed}
            | {"messages": [bodies.get(digest, _NOT_KEPT) for digest in exchange.prompt]}
            | {"answer": [bodies.get(digest, _NOT_KEPT) for digest in exchange.answer]}
        )
        if (size := size + len(orjson.dumps(items[-1]))) > _PAGE_CHARACTERS:
            break
    has_more = items and items[-1]["number"] < row.last_exchange
    return {"items": items, "next": str(items[-1]["number"]) if has_more else None}


def _keep(connection: Connection, row: RunRow, said: list[Json]) -> tuple[list[str], list[str]]:
    """The digests of all these messages, and of those that the run did not have."""
    digests = [hashlib.blake2b(orjson.dumps(each), digest_size=12).hexdigest() for each in said]
    unseen = dict(zip(digests, said, strict=True))
    for some in _in_groups(digests):
        known = select(messages.c.digest).where(messages.c.run == row.id, messages.c.digest.in_(some))
        for digest in connection.scalars(known):
            unseen.pop(digest, None)
    if bodies := {digest: packed(each) for digest, each in unseen.items()}:
        new = [{"run": row.id, "digest": key, "at": row.active_at, "body": bodies[key]} for key in bodies]
        connection.execute(insert(messages), new)
        row.content_bytes += sum(map(len, bodies.values()))
    return digests, list(unseen)


def _bodies(connection: Connection, row: RunRow, digests: list[str]) -> dict[str, Json]:
    query = select(messages.c.digest, messages.c.body).where(messages.c.run == row.id)
    found = (connection.execute(query.where(messages.c.digest.in_(some))) for some in _in_groups(digests))
    return {digest: unpacked(body) for rows in found for digest, body in rows}


def _in_groups(digests: list[str]) -> list[list[str]]:
    return [digests[at : at + _DIGESTS_PER_QUERY] for at in range(0, len(digests), _DIGESTS_PER_QUERY)]


def _count_as_missed(connection: Connection, row: RunRow) -> None:
    """The transcript ends in one empty exchange, which counts all that there was no room for."""
    is_last = (exchanges.c.run == row.id) & (exchanges.c.number == row.last_exchange)
    counted = update(exchanges).where(is_last, exchanges.c.name == "").values(missed=exchanges.c.missed + 1)
    if not connection.execute(counted).rowcount:
        row.last_exchange += 1
        connection.execute(
            insert(exchanges),
            {"run": row.id, "number": row.last_exchange, "name": "", "at": row.active_at, "start": 0}
            | {"role": "", "earlier": 0, "missed": 1, "prompt": [], "answer": []}
            | {"model": "", "outcome": "TranscriptFull"},
        )
