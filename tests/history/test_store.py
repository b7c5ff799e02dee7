"""The tables and their queries, on SQLite and on PostgreSQL."""

import io
import random
import sqlite3

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError

from boundedrun.api.records import (
    AnswerRecord,
    CallRecord,
    CensusRecord,
    LogRecord,
    PromptRecord,
    RunRecord,
    RunRef,
)
from boundedrun.history import backup
from boundedrun.history.store import database, ingest, queries, reports, retention, tables, transcripts
from boundedrun.history.store.queries import Scope

DAY = 86400
NOON = 20_000 * DAY + DAY / 2  # 2024-10-04
CENT = 10**10
FIX = RunRef("uid-1", "team", "fix", NOON)


def call(run=FIX, at=NOON, cents=1, model="big", **fields):
    spend = {"billed_calls": 1, "input_tokens": 90, "output_tokens": 10, "pico": cents * CENT}
    return CallRecord(run, 1, at, "worker", "Answered", provider="sim", model=model, **spend | fields)


def state(run=FIX, version=1, calls=0, at=NOON, labels=None, **fields):
    ledger = {"settled": {"tokens": 100 * calls, "picoUSD": CENT * calls, "calls": calls}}
    manifest = {"metadata": {"labels": labels or {}}, "status": {"phase": "Running", "ledger": ledger}}
    return RunRecord(run, version, at, manifest, **fields)


def said(role, text):
    return {"role": role, "text": text, "calls": []}


class Store:
    def __init__(self, engine):
        self.engine, self.sequence = engine, 0

    def do(self, work, *args):
        with self.engine.begin() as connection:
            return work(connection, *args)

    def send(self, *records):
        self.sequence += 1
        return self.do(ingest.apply, "sender", self.sequence, records, NOON)

    def of(self, work, *args, name="fix"):
        return self.do(work, self.do(queries.find_run, Scope("team"), name, ""), *args)

    def calls_by(self, *keys, scope=None, since=0):
        rows = self.do(reports.report, scope or Scope(), keys, since)
        return {tuple(row[key] for key in keys): row["calls"] for row in rows}

    def expire(self, cutoff):
        while self.do(retention.expire_some, cutoff):
            pass

    def rows(self, table):
        return self.do(lambda connection: connection.scalar(select(func.count()).select_from(table)))


@pytest.fixture
def store(engine):
    return Store(engine)


def test_the_migrations_make_the_tables_that_the_code_expects_and_can_be_run_again(store):
    store.send(call())
    store.do(database.migrate)

    assert store.do(lambda each: compare_metadata(MigrationContext.configure(each), tables.schema)) == []
    assert store.rows(tables.calls) == 1


def test_a_batch_counts_once_and_a_missing_one_is_reported(store):
    outcomes = [store.do(ingest.apply, "gateway", number, [call()], NOON) for number in (1, 1, 2, 1, 4)]

    assert outcomes == [True, True, True, True, False]
    assert store.calls_by() == {(): 3}


def test_a_batch_that_fails_leaves_nothing_and_can_be_sent_again(store, monkeypatch):
    def fail(_):
        raise OperationalError("", {}, OSError("the disk is full"))

    with monkeypatch.context() as broken, pytest.raises(OperationalError):
        broken.setattr(ingest, "is_nearly_full", fail)  # It is asked after the calls have been written.
        store.do(ingest.apply, "gateway", 1, [call()], NOON)
    store.do(ingest.apply, "gateway", 1, [call()], NOON)

    assert store.calls_by() == {(): 1}


def test_a_record_that_cannot_be_stored_costs_no_other(store):
    other = RunRef("uid-2", "else", "fix", NOON)
    unreadable = RunRecord(other, 1, NOON, {"metadata": {}, "status": {"ledger": {"settled": "much"}}})
    overflowing = call(other, input_tokens=2**62, output_tokens=2**62)

    assert store.send(call(), unreadable, call(), overflowing, call(other), state(calls=3))

    assert store.calls_by("namespace", "model") == {
        ("else", "big"): 1,
        ("team", "big"): 2,
        ("team", "(unrecorded)"): 1,
    }


@pytest.mark.parametrize("seed", range(3))
def test_totals_equal_the_ledger_in_whatever_order_records_arrive_and_whichever_are_lost(store, seed):
    rng = random.Random(seed)
    calls = [call(at=NOON + 1000 * n) for n in range(30) if rng.random() < 0.8]
    records = calls + [state(version=n, calls=n, at=NOON + 1000 * n) for n in (3, 11, 20, 30)]
    rng.shuffle(records)

    for at in range(0, len(records), 3):
        store.send(*records[at : at + 3])

    assert store.calls_by("model") == {("big",): len(calls), ("(unrecorded)",): 30 - len(calls)}
    [total] = store.do(reports.report, Scope(), [], 0)
    assert (total["tokens"], total["costUSD"], total["unrecordedUSD"]) == (3000, 0.3, (30 - len(calls)) / 100)
    assert store.of(queries.list_calls, "oldest", 0, 10)["gap"]["calls"] == 30 - len(calls)


def test_a_report_groups_by_label_and_day_within_its_scope_and_time(store):
    other, before = RunRef("uid-2", "else", "fix", NOON), RunRef("uid-3", "team", "fix", NOON - DAY)
    store.send(call(), call(at=NOON + DAY), call(other), call(before), state(labels={"team": "old"}))
    store.send(state(version=2, labels={"team": "search"}))

    assert store.calls_by("label:team", "namespace") == {
        ("", "else"): 1,
        ("", "team"): 1,
        ("search", "team"): 2,
    }
    assert store.calls_by("day", scope=Scope("team", NOON)) == {("2024-10-04",): 1, ("2024-10-05",): 1}
    assert store.calls_by("hour", since=NOON + DAY) == {("2024-10-05T12:00:00.000Z",): 1}
    assert store.do(queries.find_run, Scope("team", NOON), "fix", before.uid) is None
    assert store.calls_by(since=NOON + 2 * DAY) == {}


def test_twenty_million_dollars_add_up(store):
    store.send(*(call(RunRef(f"uid-{n}", "team", "big", NOON), cents=10**8) for n in range(20)))

    assert store.do(reports.report, Scope(), [], 0)[0]["costUSD"] == 20_000_000


def test_calls_come_in_pages_in_any_order_with_any_tool_names(store):
    store.send(*(call(cents=cents, tools=["nul\0", "é"]) for cents in (2, 9, 4)))

    def cents(order, after=0):
        page = store.of(queries.list_calls, order, after, 2)
        assert all(each["tools"] == ["nul\0", "é"] for each in page["items"])
        return [round(each["costUSD"] * 100) for each in page["items"]], page["next"]

    assert [cents("oldest"), cents("oldest", 2)] == [([2, 9], "2"), ([4], None)]
    assert [cents("newest"), cents("newest", 2)] == [([4, 9], "2"), ([2], None)]
    assert cents("dearest") == ([9, 4], None)


@pytest.mark.parametrize(("apart", "step"), [(0.6, 1), (60, 120), (DAY / 2, 7200 * 10)])
def test_a_timeline_has_round_steps_and_all_of_the_spend(store, apart, step):
    store.send(*(call(at=NOON + n * apart, model=f"m{n % 2}", confirmed=n > 0) for n in range(21)))

    timeline = store.of(reports.timeline, 12)

    assert timeline["stepSeconds"] == step
    assert sum(each["calls"] for each in timeline["items"]) == 21
    assert sum(each["unconfirmedUSD"] for each in timeline["items"]) == 0.01


def test_a_log_from_another_namespace_is_not_the_runs(store):
    logs = [LogRecord(where, FIX.uid, 1, "agent", NOON, f"of {where}\0") for where in ("team", "else")]
    store.send(call(), *logs)

    assert store.of(queries.read_log, 0, "agent")["text"] == "of team\0"


def test_a_census_marks_the_runs_that_went_unseen(store):
    newer, alive = RunRef("uid-2", "team", "newer", NOON + 20), RunRef("uid-3", "team", "alive", NOON)
    store.send(state(), state(newer), state(alive), CensusRecord(NOON + 10, [alive.uid]))

    assert [run["name"] for run in store.do(queries.list_runs, Scope(), True, 0, 10)["items"]] == ["fix"]


def test_retention_trims_a_living_run_without_opening_a_gap_and_forgets_a_deleted_one(store, monkeypatch):
    monkeypatch.setattr(retention, "_ROWS_AT_ONCE", 2)
    gone = RunRef("uid-2", "team", "gone", NOON)
    prompt = PromptRecord(gone, "x", 1, NOON, "worker", 0, [], [said("user", "secret")])
    store.send(call(gone), prompt, state(gone, labels={"a": "b"}, calls=2, deleted_at=NOON))
    store.send(*[call()] * 5, call(at=NOON + 9 * DAY), LogRecord("team", gone.uid, 1, "agent", NOON, "x"))

    store.expire(NOON + DAY)
    store.send(state(calls=6, at=NOON + 9 * DAY))

    assert store.calls_by("run", "model") == {("fix", "big"): 1}
    left = {table.name: store.rows(table) for table in tables.schema.sorted_tables}
    assert {name for name in left if left[name] == 1} == {"runs", "calls", "hours", "manifests", "senders"}
    assert sum(left.values()) == 5


def test_a_full_transcript_says_how_much_it_lacks(store, monkeypatch):
    monkeypatch.setattr(transcripts, "MOST_BYTES_PER_RUN", 10)
    for name in "abc":
        prompt = PromptRecord(FIX, name, 1, NOON, "worker", 0, [], [said("user", name)])
        store.send(prompt, AnswerRecord(FIX, name, "sim/big", "Answered", [said("assistant", name)]))

    kept, rest = store.of(transcripts.page, 0, 10)["items"]

    assert (kept["messages"], kept["answer"]) == ([said("user", "a")], [said("assistant", "a")])
    assert (rest["outcome"], rest["missed"]) == ("TranscriptFull", 2)


def test_on_a_nearly_full_volume_content_and_logs_give_way_to_calls(store, monkeypatch):
    monkeypatch.setattr(ingest, "is_nearly_full", lambda _: True)
    prompt = PromptRecord(FIX, "x", 1, NOON, "worker", 0, [], [said("user", "text")])

    store.send(call(), prompt, LogRecord("team", FIX.uid, 1, "agent", NOON, "text"))

    assert [store.rows(each) for each in (tables.calls, tables.messages, tables.logs)] == [1, 0, 0]


def test_a_backup_restores_under_a_running_service_and_a_broken_one_changes_nothing(tmp_path):
    store, saved = Store(database.connect(f"sqlite:///{tmp_path}/h.db")), io.BytesIO()
    store.do(database.migrate)
    store.send(call())
    backup.save(tmp_path / "h.db", saved)
    store.send(call())

    for broken in (b"", saved.getvalue()[:20_000]):
        with pytest.raises(sqlite3.DatabaseError):
            backup.restore(tmp_path / "h.db", io.BytesIO(broken))
    assert store.calls_by() == {(): 2}
    backup.restore(tmp_path / "h.db", io.BytesIO(saved.getvalue()))

    assert store.calls_by() == {(): 1}
    assert store.send(call()) is False
