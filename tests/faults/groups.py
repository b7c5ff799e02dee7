"""Batches, and runs with children: what their users do during the storm, and what is known of them after."""

import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from faults.provider import CALL_USD
from faults.users import is_at_rest
from support.batches import Batch
from support.cluster import ApiError, manifest
from support.lab import VERSION

WIDTH = 2
PARALLELISM = 2
ITEM_USD = round(40 * CALL_USD, 6)
FAMILY_USD = 4 * ITEM_USD
KINDS = ["short", "tidy", "family", "families"]
_QUOTA = (VERSION, "budgetquotas")


@dataclass
class Group:
    """`raises` holds, for each extension, when it was first asked for and the total before it."""

    name: str
    kind: str
    steps: list
    """Of each item."""
    total: float
    each: float
    listed: int
    """How many of the items the user has given it so far."""
    was_stopped: bool = False
    raises: list = field(default_factory=list)

    @property
    def resource(self):
        return "runs" if self.kind == "family" else "batches"

    @property
    def items(self):
        return [{"name": f"i{n}", "env": {"STEPS": str(steps)}} for n, steps in enumerate(self.steps)]


def draw_groups(rng, count):
    """In turn, one of each of these:

    short     a batch whose total runs out, and is then raised
    tidy      one whose runs are deleted as they succeed, and that is stopped, resumed and given more items
    family    a run with three children, one of which has too little
    families  a batch of such runs
    """
    groups = []
    for number in range(count):
        kind = KINDS[number % len(KINDS)]
        steps = [rng.randint(2, 5) for _ in range({"family": 1, "families": 2}.get(kind, 5))]
        each = FAMILY_USD if kind.startswith("famil") else ITEM_USD
        total = {"short": 1.2 * each, "family": each}.get(kind, len(steps) * each)
        listed = 3 if kind == "tidy" else len(steps)
        groups.append(Group(f"{kind}-{number}", kind, steps, round(total, 6), each, listed))
    return groups


def set_quota(lab):
    """It has room for everything. It is there so that every run and batch books, and might leak."""
    quota = manifest("BudgetQuota", "all", VERSION, spec={"costUSD": {"perMonth": 1_000_000}})
    lab.cluster.apply(quota, namespace=lab.namespace)


def quota_status(lab):
    return lab.cluster.get(_QUOTA, lab.namespace, "all")["status"]


class GroupUsers:
    def __init__(self, lab, groups, diaries, seconds):
        self._lab, self._groups, self._diaries = lab, groups, diaries
        self._due = {
            group.name: time.time() + n * seconds / 2 / len(groups) for n, group in enumerate(groups)
        }
        self._gateways = [gateway.url for gateway in lab.cluster.gateways]

    def attend(self, patience):
        """Returns when every group is at rest with nothing more to ask of it, or when nothing moves."""
        busy = list(self._groups)
        while busy and patience.lasts():
            for group in [group for group in busy if self._due[group.name] <= time.time()]:
                with suppress(ApiError, httpx.TransportError):
                    if self._steer(group):
                        busy.remove(group)
            time.sleep(1)

    def _steer(self, group):
        """Returns True once there is nothing more to do. An edit is repeated if its answer is lost."""
        cluster, where = self._lab.cluster, (group.resource, self._lab.namespace, group.name)
        if (found := cluster.get(*where)) is None:
            return self._apply(group)
        if group.kind == "family":
            return is_at_rest(found) and not found["status"]["ledger"]["children"]["bookings"]
        spec, status = found["spec"], found["status"]
        if status.get("reason") == "CostExhausted" and not group.raises:
            group.raises.append((time.time(), group.total))
            group.total = round(len(group.steps) * group.each, 6)
        change = {}
        if spec.get("suspend"):
            group.was_stopped, group.listed, change = True, len(group.steps), {"suspend": False}
        elif group.kind == "tidy" and not group.was_stopped and status.get("counts", {}).get("succeeded"):
            change = {"suspend": True}
        if (spec["budget"]["costUSD"], len(spec["items"])) != (group.total, group.listed):
            change |= {"budget": {"costUSD": group.total}, "items": group.items[: group.listed]}
        if change:
            cluster.patch(*where, {"spec": change})
        return not change and is_batch_at_rest(found)

    def _apply(self, group):
        has_children = group.kind.startswith("famil")
        item, steps = ("i0", group.steps[0]) if group.kind == "family" else ("$(BOUNDEDRUN_ITEM)", "$(STEPS)")
        manner = f"parent:{ITEM_USD}" if has_children else "plain"
        words = [
            Path(__file__).with_name("agent.py"),
            self._diaries / f"{group.name}-{item}",
            manner,
            steps,
            WIDTH,
        ]
        command = [sys.executable, "-IS", *map(str, words), *self._gateways]
        run = {"roles": ["worker"], "attempts": 6, "gracePeriod": "3s", "wallTime": "1200s"}
        run |= {"children": {"max": 3}} if has_children else {}
        run |= {"ttlSecondsAfterSuccess": 0} if group.kind == "tidy" else {}
        if group.kind == "family":
            self._lab.run(command, group.name, costUSD=group.total, **run)
        else:
            amounts = {"total": group.total, "each": group.each, "parallelism": PARALLELISM}
            Batch.make(self._lab, group.items[: group.listed], command, name=group.name, run=run, **amounts)


def is_batch_at_rest(batch):
    status = batch["status"]
    return (
        status.get("phase") in ("Succeeded", "Exhausted")
        and status["observedGeneration"] == batch["metadata"]["generation"]
        and not status["account"]["bookings"]
    )
