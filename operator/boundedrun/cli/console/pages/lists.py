"""Runs and batches, filtered and a page at a time."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from flask import Blueprint, render_template, request

from boundedrun.cli.console import fleet
from boundedrun.cli.console.rows import PHASES, Row

routes = Blueprint("lists", __name__)

_PAGE = 50
_ORDERS: dict[str, Callable[[Row], tuple[object, ...]]] = {
    "newest": lambda row: (-row.created_at, row.namespace, row.name),
    "dearest": lambda row: (-next(c.spent for c in row.ceilings if c.field == "costUSD"), row.name),
    "name": lambda row: (row.name, row.namespace),
}


@dataclass(frozen=True)
class Listing:
    rows: list[Row]
    phases: dict[str, int]
    """How many match the search in each phase."""
    namespaces: list[str]
    first: int
    matched: int
    page: int
    is_empty: bool


def listing(everything: list[Row]) -> Listing:
    """The part of the rows that the request's query asks for."""
    query, rows = request.args, everything
    if namespace := query.get("namespace"):
        rows = [row for row in rows if row.namespace == namespace]
    if words := query.get("q", "").lower().split():
        rows = [row for row in rows if row.matches(words)]
    counts = Counter(row.phase for row in rows)
    if phase := query.get("phase"):
        rows = [row for row in rows if row.phase == phase]
    rows = sorted(rows, key=_ORDERS.get(query.get("order", ""), _ORDERS["newest"]))
    page = max(min(query.get("page", 1, type=int), -(-len(rows) // _PAGE)), 1)
    first = (page - 1) * _PAGE
    namespaces = sorted({row.namespace for row in everything})
    phases = {phase: counts[phase] for phase in PHASES}
    return Listing(rows[first : first + _PAGE], phases, namespaces, first, len(rows), page, not everything)


@routes.get("/runs")
def runs() -> str:
    return render_template("runs.html", listing=listing(fleet.current().runs.items()))


@routes.get("/batches")
def batches() -> str:
    return render_template("batches.html", listing=listing(fleet.current().batches.items()))


@routes.get("/deleted")
def deleted() -> str:
    known = fleet.current()
    found = known.history.runs(
        known.runs.namespace, deleted=True, limit=_PAGE, before=request.args.get("before")
    )
    return render_template("deleted.html", found=found)
