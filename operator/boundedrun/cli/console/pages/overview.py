"""The first page: what needs a person, and then what is going on."""

import time
from collections import Counter
from functools import partial
from operator import attrgetter

from flask import Blueprint, render_template

from boundedrun.api.fields import Condition
from boundedrun.api.ladder import FleetLadder
from boundedrun.api.quota import BudgetQuota
from boundedrun.cli.console import fleet, spend_report
from boundedrun.cli.console.rows import Row
from boundedrun.cli.errors import Failure
from boundedrun.core import conditions
from boundedrun.core.accounts.quota_report import NEARLY_GONE

routes = Blueprint("overview", __name__)

_CONCERNS_SHOWN, _RUNNING_SHOWN, _DAYS = 12, 8, 14


@routes.get("/")
def page() -> str:
    known, now = fleet.current(), time.time()
    runs, batches = known.runs.items(), known.batches.items()
    concerns = sorted(_concerns(), key=lambda row: (row.concern, -row.created_at))
    running = [row for row in (*batches, *runs) if row.phase == "Running" and not row.batch_uid]
    report = None
    if known.runs.is_whole:
        fetch = partial(spend_report.fetch, known.history, known.runs.namespace, "model", _DAYS, now)
        report = known.recent.answer("spend", fetch, every=10, patience=0.4)
    return render_template(
        "overview.html",
        phases=Counter(row.phase for row in runs),
        is_empty=not runs and not batches,
        concerns=concerns[:_CONCERNS_SHOWN],
        more_concerns=len(concerns[_CONCERNS_SHOWN:]),
        broken_ladders=_broken_ladders(),
        low_quotas=[(quota, low.message) for quota in known.quotas.items() if (low := _nearly_gone(quota))],
        running=sorted(running, key=attrgetter("created_at"), reverse=True)[:_RUNNING_SHOWN],
        report=None if isinstance(report, Failure) else report,
        no_history=report.message if isinstance(report, Failure) else None,
    )


def count() -> int:
    low = [quota for quota in fleet.current().quotas.items() if _nearly_gone(quota)]
    return len(_concerns()) + len(_broken_ladders()) + len(low)


def _concerns() -> list[Row]:
    """A batch speaks for its items."""
    known = fleet.current()
    return [row for row in (*known.batches.items(), *known.runs.items()) if row.concern and not row.batch_uid]


def _broken_ladders() -> list[tuple[FleetLadder, str]]:
    ready = (
        (each, conditions.find(each.status.conditions, "Ready")) for each in fleet.current().ladders.items()
    )
    return [(ladder, found.message) for ladder, found in ready if found and found.status == "False"]


def _nearly_gone(quota: BudgetQuota) -> Condition | None:
    found = conditions.find(quota.status.conditions, NEARLY_GONE)
    return found if found and found.status == "True" else None
