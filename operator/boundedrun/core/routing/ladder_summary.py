"""What the health of a ladder's rungs adds up to."""

from boundedrun.api.ladder import UPSTREAM, FleetLadder, rung_label
from boundedrun.api.ladder_status import RoleStatus, RungStatus
from boundedrun.core.conditions import set_condition
from boundedrun.core.routing import gate


def label(rung: RungStatus) -> str:
    return rung_label(rung.provider, rung.model, rung.service_tier)


def restate(ladder: FleetLadder, now: float) -> None:
    status = ladder.status
    by_role: dict[str, list[RungStatus]] = {}
    for rung in status.rungs:
        if rung.role != UPSTREAM:
            by_role.setdefault(rung.role, []).append(rung)

    status.roles = [_role(name, rungs) for name, rungs in by_role.items()]
    status.serving = " ".join(f"{role.name}={role.serving or 'none'}" for role in status.roles)
    rungs = [rung for rungs in by_role.values() for rung in rungs]
    status.rungs_up = f"{sum(rung.up for rung in rungs)}/{len(rungs)}"

    reason, message = "Serving", "every role has a live rung"
    if unserved := next((role.name for role in status.roles if role.serving is None), None):
        skips = [gate.Skip(label(rung), rung.reason, rung.message) for rung in by_role[unserved]]
        reason, message, _ = gate.no_rung(unserved, skips)
    set_condition(status.conditions, "Ready", not unserved, reason, message, status.observed_generation, now)


def _role(name: str, rungs: list[RungStatus]) -> RoleStatus:
    for position, rung in enumerate(rungs, start=1):
        if rung.up:
            return RoleStatus(name=name, serving=label(rung), rung=position)
    return RoleStatus(name=name)
