"""A run's page: where its money went, what happened to it, and what is done and left."""

import time
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from flask import Blueprint, render_template

from boundedrun.api.fields import Json
from boundedrun.cli.client.history import History
from boundedrun.cli.client.transport import NotFound
from boundedrun.cli.console import charts, fleet, run_charts, subject
from boundedrun.cli.errors import Failure
from boundedrun.cli.steering import run_state
from boundedrun.cli.views import budget
from boundedrun.core.handoff import briefing, spending

routes = Blueprint("run", __name__)

_MOST_COLUMNS = 200


@dataclass(frozen=True)
class _Recorded:
    record: Json
    over_time: charts.Chart | None = None
    per_call: charts.Chart | None = None
    is_averaged: bool = False


@routes.get("/runs/<namespace>/<name>")
def page(namespace: str, name: str) -> str:
    found, now = subject.find(namespace, name), time.time()
    run, read = found.run, partial(_recorded, fleet.current().history, found, now)
    answer = fleet.current().recent.answer(found.identity, read, every=1, patience=0.7)
    recorded = answer if isinstance(answer, _Recorded) else None
    is_new = isinstance(answer, NotFound)  # The history hears of a run within seconds.
    changes = (
        recorded.record["budgetChanges"]
        if recorded
        else [c.to_json() for c in run.status.budget_changes or []]
    )
    everyone = fleet.current().runs.items()
    children = [row for row in everyone if row.parent_uid == found.row.uid and row.namespace == namespace]
    return render_template(
        "run.html",
        subject=found,
        recorded=recorded,
        is_reading=answer is None,
        no_history=answer.message if isinstance(answer, Failure) and not is_new else None,
        events=run_charts.events(run, changes),
        handoff=briefing.build(run, now),
        explanation=spending.explain(run),
        unconfirmed=run_state.unconfirmed(run),
        forecast="" if found.deleted_at else budget.forecast(run, now),
        advice=[] if found.deleted_at else run_state.advice(run, found.cluster, now),
        children=sorted(children, key=attrgetter("created_at")),
    )


def _recorded(history: History, found: subject.Subject, now: float) -> _Recorded:
    record = history.run(*found.identity)
    if not record["recorded"]["calls"]:
        return _Recorded(record)
    steps = history.timeline(*found.identity, points=_MOST_COLUMNS)["items"]
    over_time = run_charts.spend_over_time(found.run, record, steps, 0 if found.deleted_at else now)
    if record["recorded"]["calls"] <= _MOST_COLUMNS:
        calls = history.calls(*found.identity, order="oldest", limit=2 * _MOST_COLUMNS)
        if not calls["next"]:
            served = [call for call in calls["items"] if not call["refused"]]
            return _Recorded(record, over_time, run_charts.cost_of_each_call(served))
    return _Recorded(record, over_time, run_charts.cost_of_the_average_call(steps), is_averaged=True)
