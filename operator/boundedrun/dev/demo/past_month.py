"""Made-up calls for the month before the demo began, so that its reports have something to show."""

import json
import random
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime

from boundedrun.api import units
from boundedrun.api.fields import Json, show_time
from boundedrun.api.records import CallRecord, Record, RunRecord, RunRef
from boundedrun.dev.handle import DevCluster
from boundedrun.kube.resources import HISTORY_RECORDS

Prices = Mapping[str, tuple[float, float]]
"""Dollars for a million tokens in and out, by model."""

_DAYS, _DAY_SECONDS = 30, 86400
_GOAL = "Stands for a month of earlier runs. The demo made its calls up."


def record(cluster: DevCluster, teams: Sequence[str], prices: Prices) -> None:
    """They go to the history service as one deleted run for each team."""
    now, chance = time.time(), random.Random(1)
    records: list[Record] = []
    for rank, team in enumerate(teams, 1):
        run = RunRef(str(uuid.uuid4()), team, "earlier-runs", now)
        calls = list(_calls(run, 260 // rank, prices, chance))
        records += [*calls, RunRecord(run, 1, now, _manifest(run, calls), deleted_at=now)]
    batch = {"sender": "demo", "sequence": 1, "records": [*map(asdict, records)]}
    cluster.run_kubectl("create", "--raw", HISTORY_RECORDS.path(), "--filename=-", stdin=json.dumps(batch))


def _calls(run: RunRef, on_a_weekday: int, prices: Prices, chance: random.Random) -> Iterator[CallRecord]:
    today = run.created_at // _DAY_SECONDS
    for back in range(_DAYS, 0, -1):
        morning = (today - back + 0.3) * _DAY_SECONDS
        is_weekend = datetime.fromtimestamp(morning, UTC).weekday() >= 5
        count = int(on_a_weekday * chance.uniform(0.6, 1.3) * (0.25 if is_weekend else 1) * (1 - back / 70))
        for number in range(count):
            [model] = chance.choices(list(prices), weights=(5, 4, 2))
            read, written = (units.to_pico(usd) // 10**6 for usd in prices[model])
            cached, fresh, output = (
                chance.randint(0, 50_000),
                chance.randint(500, 6000),
                chance.randint(100, 900),
            )
            yield CallRecord(
                run,
                start=1,
                at=morning + number * 120,
                role="worker",
                outcome="Answered",
                provider="simulated",
                model=model,
                billed_calls=1,
                input_tokens=cached + fresh,
                cached_tokens=cached,
                output_tokens=output,
                pico=cached * read // 10 + fresh * read + output * written,
                cached_pico=cached * read // 10,
                saved_pico=cached * read * 9 // 10,
            )


def _manifest(run: RunRef, calls: list[CallRecord]) -> Json:
    spent = {
        "tokens": sum(call.input_tokens + call.output_tokens for call in calls),
        "picoUSD": sum(call.pico for call in calls),
        "calls": len(calls),
    }
    metadata = {
        "name": run.name,
        "namespace": run.namespace,
        "uid": run.uid,
        "labels": {"team": run.namespace},
    }
    return {
        "metadata": metadata | {"creationTimestamp": show_time(calls[0].at)},
        "spec": {
            "goal": _GOAL,
            "budget": {"tokens": "500M", "costUSD": 150, "wallTime": "720h", "attempts": 1},
        },
        "status": {"phase": "Succeeded", "reason": "Completed", "ledger": {"settled": spent}},
    }
