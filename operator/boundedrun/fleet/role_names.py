"""Which role serves the name that a request gives as its model."""

import re
from collections.abc import Callable, Iterable, Mapping

from boundedrun.api.ladder import LadderSpec
from boundedrun.api.run_spec import MAX_MODEL_NAME, RunSpec
from boundedrun.api.start import ModelCard
from boundedrun.providers.backends.names import without_vendor

_CLOUDS_VERSION = re.compile(r"(-v?\d+:\d+(:\d+k)?|@(default|latest))$")
_LATEST = re.compile(r"[-:]latest$")
_DATE = re.compile(r"-20\d\d-?\d\d-?\d\d$")


def usual_name(model: str) -> str:
    """The name that the model's maker gives it, without what a cloud or a router adds."""
    name = _CLOUDS_VERSION.sub("", without_vendor(model)).replace("@", "-")
    return name.replace(".", "-") if name.startswith("claude") else name


def _undated(model: str) -> str:
    return _DATE.sub("", _LATEST.sub("", usual_name(model.lower())))


_SPELLINGS: tuple[Callable[[str], str], ...] = (str, usual_name, _undated)
"""From the strictest to the loosest."""


class RungNames:
    """The roles of a ladder by the names of their rungs."""

    def __init__(self, ladder: LadderSpec) -> None:
        self._groups = ladder.independent_roles
        self._roles: dict[tuple[int, str], set[str]] = {}
        for role, rungs in ladder.roles.items():
            for name in {name for rung in rungs for name in (rung.model, rung.base_model) if name}:
                for looseness, spell in enumerate(_SPELLINGS):
                    self._roles.setdefault((looseness, spell(name)), set()).add(role)

    def listing(self, name: str, roles: list[str]) -> list[str]:
        """Those of `roles` that have a rung of this name, by the strictest spelling that any of them has."""
        if len(name) > MAX_MODEL_NAME:
            return []
        for looseness, spell in enumerate(_SPELLINGS):
            known = self._roles.get((looseness, spell(name)), ())
            if found := [role for role in roles if role in known]:
                return found
        return []

    def grades(self, role: str, roles: list[str]) -> bool:
        """Whether `role` comes after another of `roles` in a group of independent roles."""
        groups = (group for group in self._groups if role in group)
        return any(earlier in roles for group in groups for earlier in group[: group.index(role)])

    def only_role(self, name: str, roles: list[str]) -> str | None:
        """A grader is never chosen this way.

        Agents name small models of their own accord, for summaries and subtasks. If such a call went to the
        grader, the grader's model would have a hand in the work that it later judges.
        """
        found = self.listing(name, roles)
        return found[0] if len(found) == 1 and not self.grades(found[0], roles) else None


def role_for(name: str, run: RunSpec, told: ModelCard | None, rungs: RungNames | None) -> str | None:
    """`told` is what the pod was told of its model. That name stays with its role if the ladder is edited."""
    if name in run.roles:
        return name
    if role := run.aliases.get(name):
        return role
    if len(name) > MAX_MODEL_NAME:
        return None
    if told and told.role in run.roles and name.rpartition("/")[2] == told.name:
        return told.role
    listing = rungs.listing(name, run.roles) if rungs else []
    # A pattern would hand a call that is meant for the grader to the model whose work is to be graded.
    if rungs and listing and all(rungs.grades(role, run.roles) for role in listing):
        return None
    # For side work, such as a summary, the agents that have presets name models of their own choosing.
    otherwise = run.roles[0] if run.agent and run.roles else None
    return (rungs and rungs.only_role(name, run.roles)) or _by_pattern(name, run.aliases) or otherwise


def _by_pattern(name: str, aliases: Mapping[str, str]) -> str | None:
    """The pattern with the most characters other than `*` wins, and of equals the first in sorted order."""
    matching = (key for key in aliases if len(key) <= MAX_MODEL_NAME and "*" in key and matches(key, name))
    best = min(matching, key=lambda key: (key.count("*") - len(key), key), default=None)
    return None if best is None else aliases[best]


def matches(pattern: str, name: str) -> bool:
    """`pattern` has at least one `*`, which stands for any text. No other character is special."""
    first, *middle, last = pattern.split("*")
    if len(first) + len(last) > len(name) or not (name.startswith(first) and name.endswith(last)):
        return False
    return _occur_in_order(middle, name[len(first) : len(name) - len(last)])


def _occur_in_order(pieces: Iterable[str], text: str) -> bool:
    """Each piece takes its earliest place, which leaves the most for the rest, so nothing is tried twice."""
    at = 0
    for piece in pieces:
        if (at := text.find(piece, at)) < 0:
            return False
        at += len(piece)
    return True
