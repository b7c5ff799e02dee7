"""The verdicts on each batch and each family of runs. Every check yields what it finds wrong."""

from collections import Counter
from dataclasses import dataclass

from faults.groups import ITEM_USD, PARALLELISM, Group, is_batch_at_rest
from faults.users import is_at_rest
from support.lab import charged, condition

PICO = 10**12


@dataclass
class GroupEvidence:
    """Diaries and charges go by the diary's name, which is GROUP-ITEM, or GROUP-ITEM.CHILD for a child."""

    group: Group
    top: dict
    """The batch, or the family's first run."""
    members: list
    """The runs under it that still exist."""
    diaries: dict
    charges: dict
    events: set
    alerts: list
    """The names in the group that are reported as exhausted."""
    live: list
    """The diaries whose agents still live."""

    def billed(self, under="", before=float("inf")):
        """In 10^-12 dollars, with the children of what `under` names."""
        names = [name for name in self.charges if not under or under in (name, name.partition(".")[0])]
        return sum(each.bill.pico_usd for name in names for each in self.charges[name] if each.at < before)

    def noted(self, name, event):
        return [line for line in self.diaries.get(name, []) if line["event"] == event]

    @property
    def item_diaries(self):
        return [f"{self.group.name}-{item['name']}" for item in self.group.items]

    @property
    def is_batch(self):
        return self.top["kind"] == "BoundedBatch"


def billed_past_a_total(seen):
    for before, total in [*seen.group.raises, (float("inf"), seen.group.total)]:
        if (billed := seen.billed(before=before)) > round(total * PICO):
            yield f"billed ${billed / PICO} against ${total}"
    for name in seen.charges:
        ceiling = ITEM_USD if "." in name else seen.group.each
        if (billed := seen.billed(name)) > round(ceiling * PICO):
            yield f"{name} was billed ${billed / PICO} against ${ceiling}"


def total_undercharged(seen):
    status = seen.top["status"]
    if seen.is_batch:
        spent = status["account"]["spent"]
    else:
        spent = charged(status)["picoUSD"] + status["ledger"]["children"]["spent"]
    if spent < seen.billed():
        yield f"billed {seen.billed()}, but its account has {spent}"


def ran_twice(seen):
    """A pod's name has its run's UID, so a second run for one item or child shows in the diary."""
    for name in seen.diaries:
        starts = seen.noted(name, "began")
        if len(runs := {line["pod"].rsplit("-", 2)[0] for line in starts}) > 1:
            yield f"{name} had the runs {sorted(runs)}"
        if seen.noted(name, "overlapped") or max(Counter(line["start"] for line in starts).values()) > 1:
            yield f"{name} had two pods at once, or for one start"


def too_many_at_once(seen):
    edges = []
    for name in seen.item_diaries:
        for began in seen.noted(name, "began"):
            times = [line["at"] for line in seen.diaries[name] if line["start"] == began["start"]]
            edges += [(min(times), 1), (max(times) + 1e-6, -1)]
    running = 0
    for at, change in sorted(edges):
        if (running := running + change) > PARALLELISM:
            yield f"{running} items ran at {at}"


def group_stuck(seen):
    status = seen.top["status"]
    if not (is_batch_at_rest if seen.is_batch else is_at_rest)(seen.top):
        yield f"{status['phase']}: {status['message']}"
    for run in [*seen.members, *([] if seen.is_batch else [seen.top])]:
        name, ledger = run["metadata"]["name"], run["status"]["ledger"]
        if run["status"]["phase"] in ("Pending", "Running") or ledger.get("children", {}).get("bookings"):
            yield f"{name} is {run['status']['phase']}: {run['status']['message']}; {ledger}"
    yield from (f"the agent of {name} lives" for name in seen.live)


def group_ended_wrongly(seen):
    """Each has enough in the end, so only a run that is itself exhausted can keep it from succeeding."""
    status = seen.top["status"]
    unfinished = [name for name in seen.item_diaries if not seen.noted(name, "finished")]
    if status["phase"] == "Succeeded" and unfinished:
        yield f"Succeeded, but {unfinished} never finished"
    if seen.is_batch and status["phase"] == "Exhausted":
        counts = status["counts"]
        if (
            status["reason"] != "ItemsExhausted"
            or counts["succeeded"] + counts["exhausted"] != counts["total"]
        ):
            yield f"{status['reason']}: {status['message']}"


def group_alerted_wrongly(seen):
    """One alert for a group that is exhausted, and none for anything under it."""
    status = seen.top["status"]
    is_exhausted = status["phase"] == "Exhausted"
    if seen.alerts != [seen.group.name] * is_exhausted:
        yield f"{status['phase']}, with alerts for {seen.alerts}"
    event = ("Warning", status["reason"]) if is_exhausted else ("Normal", "Succeeded")
    if event not in seen.events or (condition(status, "Exhausted")["status"] == "True") != is_exhausted:
        yield f"{status['phase']}, with no Event or condition"


CHECKS = [
    billed_past_a_total,
    total_undercharged,
    ran_twice,
    too_many_at_once,
    group_stuck,
    group_ended_wrongly,
    group_alerted_wrongly,
]


def quota_leaked(quota, billed):
    month = quota["thisMonth"]
    if month["bookedUSD"] or quota["running"]:
        yield f"everything has ended, and the quota has {quota}"
    if round(month["spentUSD"] * PICO) < billed - 10**6:  # Status has rounded dollars.
        yield f"billed ${billed / PICO}, but the quota has {month}"


def violations(groups, quota, billed):
    by_group = {
        check.__name__: [f"{seen.group.name}: {found}" for seen in groups for found in check(seen)]
        for check in CHECKS
    }
    return by_group | {"quota_leaked": list(quota_leaked(quota, billed))}
