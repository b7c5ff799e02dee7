"""Batches for tests. On `cents`, each call of the agent `spend` is billed one cent.

def test_a_total_holds(cents):
    batch = Batch.make(cents, spending(3, 1, 2), total=0.05, each=0.04)
    assert batch.wait(phase="Exhausted")["reason"] == "CostExhausted"
"""

from support.cluster import eventually, manifest
from support.lab import VERSION, Run, Stored, agent

CENT = 10**10


def price_calls_at_a_cent(lab):
    lab.sim.model("big", input_usd_per_million=0, output_usd_per_million=500)
    lab.ladder(worker=["big"])
    return lab


def spending(*calls, first=0):
    return [{"name": f"i{n}", "env": {"CALLS": str(count)}} for n, count in enumerate(calls, first)]


def named(*names):
    return [{"name": name} for name in names]


class Batch(Stored):
    kind = "batches"

    @classmethod
    def make(cls, lab, items, command=None, *, name="batch", total=1000, each=1, run=None, **spec):
        """`run` has fields of the items' budget and spec side by side."""
        lab.cluster.apply(
            cls.manifest(lab, items, command, name, total, each, run, **spec), namespace=lab.namespace
        )
        return cls(lab, name)

    @staticmethod
    def manifest(lab, items, command=None, name="batch", total=1000, each=1, run=None, **spec):
        fields = {"costUSD": each, "tokens": "1M", "attempts": 1, "gracePeriod": "1s"} | (run or {})
        item = lab.manifest(command or agent("spend"), **({"roles": []} if command else {}) | fields)["spec"]
        if "pause" not in fields:
            item.pop("pause", None)
        budget = {"tokens": "10000M", "costUSD": total, "wallTime": "1h"} | spec.pop("budget", {})
        listed = {} if items is None else {"items": items}
        return manifest("BoundedBatch", name, VERSION, spec={"budget": budget, "run": item, **listed, **spec})

    def ended(self, phase, **fields):
        """The status, once the batch is in this phase and every booking is closed."""
        return self.wait(lambda status: not status["account"]["bookings"], phase=phase, **fields)

    def counted(self, **counts):
        return self.wait(lambda status: counts.items() <= status["counts"].items())

    def runs(self):
        """By their items' names."""
        found = self.cluster.list("runs", self.namespace, labels=f"boundedrun.dev/batch={self.name}")
        return {run["metadata"]["labels"]["boundedrun.dev/item"]: run for run in found}

    def item(self, name):
        return Run(self.lab, eventually(lambda: self.runs()[name])["metadata"]["name"])
