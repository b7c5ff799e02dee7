"""The operator's metrics. Those that name a run are read off its status, so they survive a restart."""

import time
from collections import Counter as Tally
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, get_args

from prometheus_client import CollectorRegistry, Histogram, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from boundedrun.api import units
from boundedrun.api.ladder import UPSTREAM
from boundedrun.api.run import ACKNOWLEDGED, BoundedRun, Phase
from boundedrun.core.budget import spend
from boundedrun.core.budget.amount import Amount
from boundedrun.fleet.live_ladders import Fleet
from boundedrun.fleet.probe_counters import ProbeCounters

_OLD_NEWS_SECONDS = 600
_COUNTERS = {
    "exhaustions": ("Times that a run was exhausted.", ["namespace", "reason"]),
    "unconfirmed_cost_usd": ("Dollars charged as a worst case.", ["namespace"]),
    "successes_without_calls": ("Runs that had roles, and succeeded with no call.", ["namespace"]),
}


class _Counted(NamedTuple):
    """How a run stood when it was last counted."""

    namespace: str
    phase: Phase
    exhausted_at: float
    unconfirmed_pico: int
    made_no_call: bool

    @classmethod
    def of(cls, run: BoundedRun) -> "_Counted":
        status = run.status
        limit, unconfirmed = status.exhaustion, Amount.of(status.ledger.unconfirmed)
        no_call = bool(status.no_calls)
        return cls(run.metadata.namespace, status.phase, limit.at if limit else 0, unconfirmed.pico, no_call)


class Metrics(Collector):
    def __init__(self, fleet: Fleet) -> None:
        self.runs: Callable[[], Iterable[BoundedRun]] = list
        self.is_active = False
        self._fleet = fleet
        self._counted: dict[str, _Counted] = {}
        self._totals: dict[str, Tally[tuple[str, ...]]] = {name: Tally() for name in _COUNTERS}
        self.registry = registry = CollectorRegistry()
        self.probes = ProbeCounters(registry)
        self.pass_seconds = Histogram(
            "boundedrun_reconcile_seconds", "One pass over one run.", registry=registry
        )
        registry.register(self)

    def see(self, run: BoundedRun) -> None:
        new, limit = _Counted.of(run), run.status.exhaustion
        old = self._counted.get(run.metadata.uid) or _counted_earlier(run, time.time())
        if limit and limit.at > old.exhausted_at:
            self._totals["exhaustions"][new.namespace, limit.reason] += 1
        namespace = (new.namespace,)
        self._totals["unconfirmed_cost_usd"][namespace] += max(new.unconfirmed_pico - old.unconfirmed_pico, 0)
        self._totals["successes_without_calls"][namespace] += new.made_no_call and not old.made_no_call
        self._counted[run.metadata.uid] = new._replace(  # a watch may bring an older copy after a newer
            exhausted_at=max(new.exhausted_at, old.exhausted_at),
            unconfirmed_pico=max(new.unconfirmed_pico, old.unconfirmed_pico),
            made_no_call=new.made_no_call or old.made_no_call,
        )

    def uids(self) -> set[str]:
        return set(self._counted)

    def forget(self, uid: str) -> None:
        self._counted.pop(uid, None)

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "boundedrun_operator_active", "1 on the operator that holds the Lease.", self.is_active
        )
        yield from self._of_namespaces()
        yield from self._of_runs()
        yield from self._of_ladders()

    def _of_namespaces(self) -> Iterator[Metric]:
        """The counters outlive the runs that they count, and are dropped with their namespace."""
        for name, (meaning, label_names) in _COUNTERS.items():
            kept = {key: n for key, n in self._totals[name].items() if self._fleet.has_namespace(key[0])}
            self._totals[name] = Tally(kept)
            counter = CounterMetricFamily(f"boundedrun_{name}", meaning, labels=label_names)
            for labels, total in kept.items():
                counter.add_metric(labels, units.to_usd(total) if name.endswith("_usd") else total)
            yield counter
        counts = gauge("runs", "Runs, by phase.", "namespace", "phase")
        by_phase = Tally((run.namespace, run.phase) for run in self._counted.values())
        for namespace in {namespace for namespace, _ in by_phase}:
            for phase in get_args(Phase):
                counts.add_metric([namespace, phase], by_phase[namespace, phase])
        yield counts

    def _of_runs(self) -> list[Metric]:
        named = ("namespace", "name")
        exhausted = gauge("exhausted", "1 while a run is exhausted and not acknowledged.", *named, "reason")
        used = gauge(
            "budget_used_ratio", "Spend over limit, for runs that are pending or running.", *named, "ceiling"
        )
        now = time.time()
        for run in self.runs():
            # A batch raises one alert for all its items, and a parent answers for its children.
            if run.spec.parent:
                continue
            status, who = run.status, [run.metadata.namespace, run.metadata.name]
            if status.phase == "Exhausted" and ACKNOWLEDGED not in run.metadata.annotations:
                exhausted.add_metric([*who, status.reason], 1)
            if status.phase in ("Pending", "Running"):
                for ceiling in spend.ceilings(run, now):
                    if ceiling.is_set and ceiling.limit:
                        used.add_metric([*who, ceiling.field], ceiling.spent / ceiling.limit)
        return [exhausted, used]

    def _of_ladders(self) -> list[Metric]:
        of_rung = ("ladder", "role", "provider", "model")
        up = gauge("rung_up", "1 if the rung's last probe or call was answered.", *of_rung)
        overrun = gauge("rung_overrun", "1 if the rung has billed more than was held for a call.", *of_rung)
        serving = gauge(
            "serving_rung", "The position of a role's highest live rung; 0 if none is.", "ladder", "role"
        )
        for name, ladder in self._fleet.ladders.items():
            models = (rung for rung in ladder.status.rungs if rung.role != UPSTREAM)
            for labels, rung in {(name, r.role, r.provider, r.model): r for r in models}.items():
                up.add_metric(labels, rung.up)
                overrun.add_metric(labels, rung.overrun is not None)
            for role in ladder.status.roles:
                serving.add_metric([name, role.name], role.rung or 0)
        return [up, overrun, serving]


def _counted_earlier(run: BoundedRun, now: float) -> _Counted:
    """A recent change may date from when no operator ran. Counting it twice is better than missing it."""
    status, counted = run.status, _Counted.of(run)
    is_at_rest = status.history and not run.status.open_start
    if is_at_rest and now - status.history[-1].ended_at > _OLD_NEWS_SECONDS:
        return counted
    return counted._replace(unconfirmed_pico=0, made_no_call=False)


def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"boundedrun_{name}", meaning, labels=labels)
