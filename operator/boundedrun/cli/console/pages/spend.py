"""Spend by team, model and day."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from flask import Blueprint, Response, render_template, request

from boundedrun.api.batch import BATCH_UID, ITEM
from boundedrun.cli.client.history import HistoryAway
from boundedrun.cli.commands.report import FIGURES
from boundedrun.cli.console import fleet, spend_report
from boundedrun.cli.views.history import as_csv

routes = Blueprint("spend", __name__)

_PERIODS = (7, 30, 90)
_KEYS = ("namespace", "provider", "role", "run")
_MAX_LABELS = 20


class _Choice(NamedTuple):
    namespace: str
    key: str
    days: int
    keys: list[str]


def _chosen() -> _Choice:
    """A team is a value of the label `team` if any run has it, and else a namespace."""
    known = fleet.current()
    labels = sorted({key for row in known.runs.items() for key in row.labels} - {BATCH_UID, ITEM})
    key = request.args.get("by") or ("label:team" if "team" in labels else "namespace")
    keys = dict.fromkeys([*_KEYS, *(f"label:{label}" for label in labels[:_MAX_LABELS]), key])
    days = min(max(request.args.get("days", 30, type=int), 1), 366)
    return _Choice(request.args.get("namespace") or known.runs.namespace, key, days, list(keys))


@routes.get("/spend")
def page() -> str:
    history, choice, now = fleet.current().history, _chosen(), time.time()
    since = spend_report.seconds_back(choice.days, now)
    try:
        with ThreadPoolExecutor(1) as beside:
            by_model = beside.submit(history.report, choice.namespace, by=["model"], since=since)
            report = spend_report.fetch(history, choice.namespace, choice.key, choice.days, now)
            models = spend_report.grouped(by_model.result(), "model")
    except HistoryAway as error:
        return render_template("spend.html", no_history=error.message)
    return render_template("spend.html", choice=choice, periods=_PERIODS, report=report, models=models)


@routes.get("/spend.csv")
def csv() -> Response:
    choice = _chosen()
    keys = list(dict.fromkeys(["day", choice.key, "model"]))
    since = spend_report.seconds_back(choice.days, time.time())
    lines = fleet.current().history.report(choice.namespace, by=keys, since=since)
    headers = {"Content-Disposition": 'attachment; filename="spend.csv"'}
    return Response(as_csv(lines, [*keys, *FIGURES]), mimetype="text/csv", headers=headers)
