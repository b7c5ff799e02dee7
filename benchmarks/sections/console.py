"""The console's pages, with 10,000 runs in the cluster and a month of 5 million calls in the history."""

import statistics
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from benchmarks.processes import megabytes, until_quiet
from benchmarks.sections import finished, history
from benchmarks.stage import Stage, stage
from benchmarks.tables import against, number, table
from boundedrun.api.records import CallRecord, RunRef
from boundedrun.history.store import database
from boundedrun.kube.resources import HISTORY_RECORDS
from support.cluster import eventually
from support.console import Console, console

_BATCH, _ROUNDS = 5000, 5


def measure(quick: bool) -> dict:
    divisor = 20 if quick else 1
    runs, calls = 10_000 // divisor, 100_000 // divisor
    with tempfile.TemporaryDirectory(prefix="boundedrun-bench-") as root:
        url = f"sqlite:///{Path(root, 'history.db')}"
        stored = history.fill(engine := database.connect(url), divisor)
        engine.dispose()
        with stage(history=True, env={"BOUNDEDRUN_HISTORY_DATABASE": url}) as ready:
            long_run(ready, calls)
            finished.copy(ready, finished.finished_run(ready), runs)
            finished.until_counted(ready, runs + 1)
            until_quiet(ready.pid("history"))
            began = time.monotonic()
            with console("ui", "--kubeconfig", ready.cluster.kubeconfig) as ui:
                eventually(
                    lambda: (
                        f"Succeeded {runs + 1:,}" in (page := ui.read()) and "Reading the runs" not in page
                    ),
                    300,
                )
                figures = {
                    "loaded": time.monotonic() - began,
                    "seconds": _timings(ui, f"runs/{ready.namespace}/long"),
                }
                sizes = {"runs": runs, "calls": calls, "stored": stored["calls"]}
                return figures | sizes | {"megabytes": megabytes(ui.pid)}


def long_run(stage: Stage, calls: int, **fields) -> None:
    """Its calls are sent to the history as a gateway sends them, and span eight hours."""
    metadata, now = stage.idle("long", **fields).get()["metadata"], time.time()
    run = RunRef(metadata["uid"], stage.namespace, "long", now)
    spend = {
        "billed_calls": 1,
        "input_tokens": 9000,
        "cached_tokens": 8000,
        "pico": 10**10,
        "cached_pico": 10**9,
    }
    for sequence, first in enumerate(range(0, calls, _BATCH), 1):
        records = [
            asdict(
                CallRecord(
                    run, 1, now - 28800 * (1 - n / calls), "worker", "Answered", 1, "cloud", model, **spend
                )
            )
            for n in range(first, min(first + _BATCH, calls))
            for model in [history.MODELS[n % 3]]
        ]
        batch = {"sender": "long", "sequence": sequence, "records": records}
        stage.cluster.request("POST", HISTORY_RECORDS.path(), json=batch)


def _timings(ui: Console, run: str) -> dict[str, float]:
    """Each page, with some words that it has only when it is whole."""
    pages = {
        "Overview": ("", "Spent today"),
        "Runs": ("runs", "1 to 50 of"),
        "Runs, searched and by cost": ("runs?q=finished&order=dearest&page=9", "401 to 450 of"),
        "The long run, with its charts": (run, "Cost of each call"),
        "Its dearest calls": (f"{run}/calls?order=dearest", "Answered"),
        "Deleted runs": ("deleted", "Older"),
        "Spend of a month, by namespace, model and day": ("spend", "By model"),
        "The same by a label of 25 teams": ("spend?by=label:team", "By team"),
        "Its CSV": ("spend.csv?by=label:team", "team-1"),
    }

    def seconds(path: str, words: str) -> float:
        time.sleep(1.1)  # A run's charts are kept for a second.
        began = time.perf_counter()
        eventually(lambda: words in ui.web.get(path).raise_for_status().text)
        return time.perf_counter() - began

    return {name: statistics.median(seconds(*page) for _ in range(_ROUNDS)) for name, page in pages.items()}


def report(figures: dict) -> str:
    rows = ([name, against(seconds, 1)] for name, seconds in figures["seconds"].items())
    return (
        f"{figures['runs']:,} runs in the cluster, {figures['stored']:,} calls in the history, and one more "
        f"run of {figures['calls']:,} calls. The console had read every run {number(figures['loaded'])} s "
        f"after its start, and used {number(figures['megabytes'])} MB.\n\n"
    ) + table(["Page", "Seconds, at most 1"], rows)
