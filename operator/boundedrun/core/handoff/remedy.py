"""What gets a stopped or exhausted run going again. The handoff and the command line both print this."""

import shlex
from typing import NamedTuple

from boundedrun.api import units
from boundedrun.api.fields import Json
from boundedrun.api.reasons import Exhaustion, Unserved
from boundedrun.api.run import BoundedRun
from boundedrun.api.run_spec import MAX_ALIASES
from boundedrun.api.start import Limit
from boundedrun.core.budget import exhaustion, spend
from boundedrun.core.budget.amount import Amount
from boundedrun.core.budget.spend import Ceiling

_FROM_NOTHING = {"tokens": 100_000, "costUSD": units.PICO_PER_USD, "calls": 100}
_MAX_RESUMES = 2**63 - 1
_CENT = units.PICO_PER_USD // 100
_MAKE_ROOM = (
    "lower spec.budget.costUSD, have the quota raised, or wait until other runs or a new day (UTC) free it"
)
# After these reasons, a run that is only resumed would stop again in the same way.
_CHANGE_FIRST: dict[str, str] = {
    Unserved.LADDER_EXHAUSTED: 'bring a rung of FleetLadder "{ladder}" back up, or add one that works',
    Unserved.NO_INDEPENDENT_GRADER: 'give the role a rung in FleetLadder "{ladder}" with a model that no '
    "role independent of it has used",
    Exhaustion.NO_PROGRESS: "send the agent a hint, or change it or its goal, so that it stops "
    "repeating itself; or raise spec.maxRepeats",
    Unserved.REQUEST_FAILED: "change the request that every rung failed on, or add a rung that can serve it",
    Exhaustion.START_FAILED: "fix what kept the run from starting, in spec.template or in the cluster",
    Unserved.UNKNOWN_ROLE: "map the model that the agent names to one of spec.roles, in spec.aliases",
    Unserved.UNKNOWN_UPSTREAM: "add the upstream that the agent calls to spec.upstreams",
}


class Remedy(NamedTuple):
    limit: Limit | None
    """What holds the run. None if it was only stopped."""
    first: str
    """What a person must change before the edit can help. Empty if the edit is enough."""
    budget: dict[str, int]
    """The new limit of each ceiling that must rise, by its field under `spec.budget`."""
    aliases: dict[str, str]
    resumes: bool
    """Whether `spec.resumes` must rise."""
    possible: bool = True
    """False if no edit can help. `first` then says what to do instead."""


def find(run: BoundedRun, now: float) -> Remedy | None:
    """Returns None if nothing holds the run, or if an edit that the operator has yet to see will free it."""
    if run.status.phase == "Succeeded":
        return None
    limit, ceilings = _holding_limit(run, now), spend.declared_ceilings(run, now)
    cost = next(ceiling for ceiling in ceilings if ceiling.field == "costUSD")
    make_room = _make_room(run)
    if limit is None:
        first = "" if _fits_quota(run, cost.limit) else make_room
        if run.status.exhaustion and run.status.over_quota and run.is_current:  # Only the quota holds it now.
            return Remedy(run.status.exhaustion, make_room, {}, {}, resumes=False)
        return Remedy(None, first, {}, {}, resumes=False) if run.spec.suspend else None

    budget, used_up = {}, exhaustion.used_up(run, ceilings)
    for ceiling in ceilings:
        least = _least(run, ceiling, limit)
        if ceiling.reason == limit.reason or ceiling in used_up or least > ceiling.limit:
            budget[ceiling.field] = raised = _raised(run, ceiling, least)
            if raised <= max(ceiling.limit, ceiling.spent) or raised < least:
                return _impossible(limit, f"budget.{ceiling.field}")
    if limit.ceiling is None and max(run.spec.resumes, run.status.resumes) >= _MAX_RESUMES:
        return _impossible(limit, "spec.resumes")
    aliases = _missing_alias(run, limit)
    changes = [] if aliases else [_CHANGE_FIRST.get(limit.reason, "").format(ladder=run.spec.ladder)]
    if limit.reason == Exhaustion.QUOTA or not _fits_quota(run, budget.get("costUSD", cost.limit)):
        changes.append(make_room)
    first = "; and ".join(filter(None, dict.fromkeys(changes)))
    return Remedy(limit, first, budget, aliases, resumes=limit.ceiling is None)


def spec_patch(run: BoundedRun, remedy: Remedy) -> Json:
    """The remedy as a merge patch of `spec`."""
    patch: Json = {"suspend": False} if run.spec.suspend else {}
    if remedy.budget:
        patch["budget"] = {field: units.written(field, limit) for field, limit in remedy.budget.items()}
    if remedy.aliases:
        patch["aliases"] = remedy.aliases
    if remedy.resumes:
        patch["resumes"] = max(run.spec.resumes, run.status.resumes) + 1
    return patch


def _holding_limit(run: BoundedRun, now: float) -> Limit | None:
    may_finish = run.status.open_start and not run.status.exhaustion
    used_up = [] if may_finish else exhaustion.used_up(run, spend.declared_ceilings(run, now))
    return exhaustion.standing(run, now) or (used_up[0].reached(now) if used_up else None)


def _impossible(limit: Limit, field: str) -> Remedy:
    instead = f"{field} cannot pass its maximum, so make a new run from this one's handoff"
    return Remedy(limit, instead, {}, {}, resumes=False, possible=False)


def _make_room(run: BoundedRun) -> str:
    parent = run.spec.parent
    return f'lower spec.budget, or extend {parent.kind} "{parent.name}"' if parent else _MAKE_ROOM


def _fits_quota(run: BoundedRun, pico: int) -> bool:
    return run.status.quota_room is None or pico <= run.status.quota_room


def _least(run: BoundedRun, ceiling: Ceiling, limit: Limit) -> int:
    """The lowest limit that would pay for the call that was refused, or 0 if no call was."""
    needed = Amount.of(limit.needed)
    more = {"tokens": needed.tokens, "costUSD": needed.pico, "calls": needed.calls}.get(ceiling.field)
    return spend.limit_that_leaves(run, ceiling.spent + more) if more else 0


def _raised(run: BoundedRun, ceiling: Ceiling, least: int) -> int:
    """Twice the limit, or enough for two calls like the refused one, as far as the schema and quota allow."""
    amount = max(2 * max(ceiling.limit, ceiling.spent), rounded_up(2 * least - ceiling.spent))
    amount = min(amount or _FROM_NOTHING[ceiling.field], spend.MAXIMUMS[ceiling.field])
    room = (run.status.quota_room or 0) // _CENT * _CENT
    if ceiling.field == "costUSD" and room > max(ceiling.limit, ceiling.spent, least):
        return min(amount, room)
    return amount


def rounded_up(amount: int) -> int:
    """To two significant digits."""
    step: int = 10 ** max(len(str(amount)) - 2, 0)
    return max(-(-amount // step) * step, 0)


def _missing_alias(run: BoundedRun, limit: Limit) -> dict[str, str]:
    """The gateway's message about an unknown role ends with `--alias NAME=ROLE`, quoted for a shell."""
    _, found, quoted = limit.message.rpartition("--alias ")
    if limit.reason != Unserved.UNKNOWN_ROLE or not found or len(run.spec.aliases) >= MAX_ALIASES:
        return {}
    try:
        (pair,) = shlex.split(quoted)
    except ValueError:  # the message was cut short
        return {}
    name, _, role = pair.rpartition("=")
    return {name: run.spec.aliases.get(name, role)} if name and role in run.spec.roles else {}
