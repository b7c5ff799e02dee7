"""A run's children and theirs, as a tree."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from rich.console import RenderableType
from rich.text import Text

from boundedrun.api import units
from boundedrun.api.children import CHILD
from boundedrun.api.run import BoundedRun
from boundedrun.cli.views import budget
from boundedrun.cli.views.parts import grid, section, text
from boundedrun.core.budget import ledger, spend

_MOST_ROWS = 50

_Families = Mapping[str, list[BoundedRun]]


def tree(run: BoundedRun, descendants: Sequence[BoundedRun]) -> Iterator[RenderableType]:
    families: defaultdict[str, list[BoundedRun]] = defaultdict(list)
    for child in sorted(descendants, key=lambda each: (each.metadata.creation_timestamp, each.metadata.name)):
        if child.spec.parent:
            families[child.spec.parent.uid].append(child)
    if rows := list(_rows(run, families, "")):
        if len(rows) > _MOST_ROWS:
            rows[_MOST_ROWS:] = [[text(f"and {len(rows) - _MOST_ROWS:,} more", "dim")]]
        own = ledger.own_spend(run.status.ledger).pico
        aside = f"{units.show_usd(_cost(run, families) - own)}, beside this run's own {units.show_usd(own)}"
        yield section("Children", grid(rows), aside)


def _rows(parent: BoundedRun, families: _Families, indent: str) -> Iterator[list[str | Text]]:
    children = families.get(parent.metadata.uid, [])
    for child in children:
        is_last, meta = child is children[-1], child.metadata
        name = f"{indent}{'└─' if is_last else '├─'} {meta.labels.get(CHILD, meta.name)}"
        cost = f"{units.show_usd(_cost(child, families))} of {units.show_usd(spend.declared(child).pico)}"
        yield [name, budget.phase(child), cost, text(meta.name, "dim")]
        yield from _rows(child, families, indent + ("   " if is_last else "│  "))


def _cost(run: BoundedRun, families: _Families) -> int:
    """With its children's. The ledger has those that have ended, and the others say for themselves."""
    account = run.status.ledger.children
    bookings = account.bookings if account else {}
    under_way = [child for child in families.get(run.metadata.uid, []) if child.metadata.uid in bookings]
    since = (_cost(child, families) - bookings[child.metadata.uid].spent_before for child in under_way)
    return ledger.spent(run.status.ledger).pico + sum(max(pico, 0) for pico in since)
