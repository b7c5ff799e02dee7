"""Queries over a month of 5 million calls, through the API server, as the command line makes them."""

import os
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from sqlalchemy import Connection, Engine, func, insert, select, text

from benchmarks.processes import cpu_seconds
from benchmarks.tables import against, number, table
from boundedrun.api.records import CallRecord, Record, RunRecord, RunRef
from boundedrun.cli.client.cluster import Cluster as Client
from boundedrun.cli.client.history import History
from boundedrun.history.store import database, ingest, tables
from support.cluster import Cluster

DAY, DAYS = 86400, 30
RUNS_A_DAY, CALLS_A_RUN = 2680, 50
LONG_RUNS = {"day-long": (199_000, 1), "month-long": (800_000, 29)}
"""Calls and days. The first is the largest run whose timeline is drawn from single calls."""
NAMESPACES, TEAMS, MODELS = 10, 25, ("large", "medium", "small")
_BATCH, _REPEATS = 1000, 5


def measure(quick: bool) -> dict:
    """Set BENCHMARK_POSTGRES to the URL of an empty database to measure that in place of SQLite."""
    with tempfile.TemporaryDirectory(prefix="boundedrun-bench-") as root:
        url = os.environ.get("BENCHMARK_POSTGRES", f"sqlite:///{root}/history.db")
        figures = fill(engine := database.connect(url), 20 if quick else 1)
        engine.dispose()
        figures["megabytes"] = sum(path.stat().st_size for path in Path(root).glob("history.db*")) / 2**20
        with Cluster(
            Path(root) / "cluster", history=True, env={"BOUNDEDRUN_HISTORY_DATABASE": url}
        ) as cluster:
            return figures | {"queries": timings(cluster)}


def fill(engine: Engine, divisor: int) -> dict:
    """One day's runs and the long ones arrive as records do. The other days are copies, made in SQL."""
    rng, today, sequence = random.Random(0), time.time() - DAY, iter(range(1, 10**9))
    with engine.begin() as connection:
        database.migrate(connection)

    def send(records: Iterator[Record]) -> None:
        while batch := list(islice(records, _BATCH)):
            with engine.begin() as connection:
                ingest.apply(connection, "benchmark", next(sequence), batch, today)

    count = RUNS_A_DAY // divisor
    send(
        record
        for n in range(count)
        for record in _run(rng, f"run-{n}", n, today + n * (DAY - 1800) / count, CALLS_A_RUN, 1800)
    )
    with engine.begin() as connection:
        for days_ago in range(1, DAYS):
            _copy_day(connection, count, days_ago)
    for name, (calls, days) in LONG_RUNS.items():
        send(_run(rng, name, 0, today - (days - 1) * DAY, calls // divisor, days * DAY))
    with engine.begin() as connection:
        if engine.dialect.name == "postgresql":  # as autovacuum would have
            connection.execute(text("ANALYZE"))
        counts = {
            each.name: connection.scalar(select(func.count()).select_from(each))
            for each in (tables.calls, tables.runs)
        }
    return counts | {"database": engine.dialect.name}


def _run(rng: random.Random, name: str, n: int, began: float, calls: int, seconds: float) -> Iterator[Record]:
    run = RunRef(name, f"team-{n % NAMESPACES}", name, began)
    for call in range(calls):
        model, prompt = MODELS[(n + (call % 5 == 0)) % len(MODELS)], rng.randrange(2000, 90_000)
        at, tokens = began + call * seconds / calls, (prompt, prompt * 9 // 10, 300, prompt * 2)
        money = (prompt * 600_000, prompt * 270_000, prompt * 2_400_000)
        yield CallRecord(
            run, 1, at, "worker", "Answered", 4.2, "cloud", model, 1, *tokens, *money, tools=["shell"]
        )
    labels = {"team": f"team-{n % TEAMS}", "app": "agent", "boundedrun.dev/item": name}
    yield RunRecord(run, 1, began + seconds, {"metadata": {"labels": labels}}, deleted_at=began + seconds)


def _copy_day(connection: Connection, count: int, days_ago: int) -> None:
    shifts = {"id": count * days_ago, "run": count * days_ago, "hour": -24 * days_ago}
    shifts |= dict.fromkeys(("at", "created_at", "active_at", "deleted_at", "oldest_at"), -DAY * days_ago)
    for each in (tables.runs, tables.labels, tables.manifests, tables.calls, tables.hours):
        suffixes = dict.fromkeys(("uid", "name"), f"-{days_ago}")
        columns = [c + change if (change := (shifts | suffixes).get(c.name)) else c for c in each.columns]
        is_first_day = each.columns[0] <= count
        connection.execute(
            insert(each).from_select(each.columns.keys(), select(*columns).where(is_first_day))
        )
    if connection.dialect.name == "postgresql":
        connection.execute(text("SELECT setval('runs_id_seq', max(id)) FROM runs"))


def timings(cluster: Cluster) -> dict[str, dict[str, float]]:
    history, pid = History(Client(None, None, str(cluster.kubeconfig), False)), cluster.history.pid

    def by(keys: str, namespace: str = "") -> object:
        return history.report(namespace, keys.split(","), DAYS * DAY)

    queries = {
        "A month of every namespace, by model": lambda: by("model"),
        "The same by day and model": lambda: by("day,model"),
        "The same by a label": lambda: by("label:team"),
        "The same by namespace, model, day and a label": lambda: by("namespace,model,day,label:team"),
        "A month of one namespace, by those four": lambda: by("namespace,model,day,label:team", "team-0"),
        "The latest deleted runs of a namespace": lambda: history.runs("team-0", deleted=True),
        "One run's summary": lambda: history.run("team-0", "month-long"),
        "The longest run's latest 1,000 calls": lambda: history.calls("team-0", "month-long", order="newest"),
        "Its dearest calls": lambda: history.calls("team-0", "month-long", order="dearest", limit=10),
        "Its timeline": lambda: history.timeline("team-0", "month-long"),
        "The timeline of the day-long run": lambda: history.timeline("team-0", "day-long"),
    }

    def timed(query) -> dict[str, float]:
        seconds, cpu_before = [], cpu_seconds(pid)
        for _ in range(_REPEATS):
            began = time.perf_counter()
            assert query()
            seconds.append(time.perf_counter() - began)
        return {"seconds": statistics.median(seconds), "cpu": (cpu_seconds(pid) - cpu_before) / _REPEATS}

    return {name: timed(query) for name, query in queries.items()}


def report(figures: dict) -> str:
    size = f", {number(figures['megabytes'])} MiB" if figures["megabytes"] else ""
    rows = (
        [name, against(each["seconds"], 1), number(each["cpu"])] for name, each in figures["queries"].items()
    )
    summary = f"{figures['calls']:,} calls of {figures['runs']:,} runs, in {figures['database']}{size}."
    head = ["Query", "Seconds, at most 1", "The service's CPU seconds"]
    return f"{summary}\n\n{table(head, rows)}"
