"""The budgets and the manifest that `batch` makes from its flags."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from boundedrun.api import units
from boundedrun.api.fields import API_VERSION, Json
from boundedrun.api.run_spec import Budget
from boundedrun.cli.errors import Misuse
from boundedrun.cli.options.amounts import FLAGS
from boundedrun.cli.steering import derived_ceilings
from boundedrun.cli.steering.batch_edits import DERIVED_TOTAL
from boundedrun.core.batch import members, remedy
from boundedrun.core.budget.spend import MAXIMUMS

_SHARED = ("costUSD", "tokens", "calls")
_TIMES_AN_EQUAL_SHARE = 3
_DAY = 86400 * 1000


@dataclass(frozen=True)
class Plan:
    total: Mapping[str, int]
    each: Mapping[str, int]
    """The ceilings that the user gave."""
    items: int
    parallel: int

    def item_amounts(self) -> dict[str, int]:
        """A total with no ceiling for each item gives one that lets `parallel` items run."""
        parts = max(min(self.parallel, self.items), math.ceil(self.items / _TIMES_AN_EQUAL_SHARE))
        derived = {
            field: _rounded_down(self.total[field] // parts) for field in _SHARED if field in self.total
        }
        amounts = derived | dict(self.each)
        for field in (field for field in _SHARED if field in self.total):
            flag, each_flag = FLAGS[field], FLAGS[field].replace("--", "--each-")
            if amounts[field] > self.total[field]:
                raise Misuse(f"{each_flag} is more than {flag}, so no item could start.")
            if self.total[field] and not amounts[field] and field not in self.each:
                raise Misuse(f"{flag} is too little to share among the items. Raise it, or add {each_flag}.")
        return amounts

    def manifest(self, run: Json, stop_after: int | None) -> Json:
        """Turns the manifest of one run into that of the batch, with no items yet."""
        each = members.limits_of(Budget.model_validate(run["spec"]["budget"]))
        # Tokens and time are set so that it is the dollars that run out.
        tokens = derived_ceilings.from_cost(self.total["costUSD"])["tokens"]
        tokens = max(tokens, each["tokens"] * (self.parallel if self.total["costUSD"] else self.items))
        time = max(each["wallTime"] * math.ceil(self.items / self.parallel), _DAY)
        derived = {"tokens": min(tokens, MAXIMUMS["tokens"]), "wallTime": min(time, 30 * _DAY)}
        metadata = dict(run["metadata"])
        if "tokens" not in self.total:
            record = derived_ceilings.record({"tokens": derived["tokens"]})
            metadata["annotations"] = metadata.get("annotations", {}) | {DERIVED_TOTAL: record}
        limits = derived | dict(self.total)
        spec = {
            "budget": remedy.written({field: limits[field] for field in FLAGS if field in limits}),
            "parallelism": self.parallel,
            **({} if stop_after is None else {"stopAfterFailures": stop_after}),
            "run": run["spec"],
        }
        return {"apiVersion": API_VERSION, "kind": "BoundedBatch", "metadata": metadata, "spec": spec}


def announcement(batch: Json, items: int) -> str:
    spec = batch["spec"]
    total, each = _shown(spec["budget"]), _shown(spec["run"]["budget"])
    return (
        f"{batch['metadata']['name']} has {units.count(items, 'item')}, up to {spec['parallelism']} at once. "
        f"In all they may spend {total}. Each may spend {each}."
    )


def _shown(budget: Json) -> str:
    words = [
        units.show_usd(units.to_pico(budget["costUSD"])),
        f"{budget['tokens']} tokens",
        budget["wallTime"],
    ]
    counted = [units.count(budget[f"{noun}s"], noun) for noun in ("attempt", "call") if f"{noun}s" in budget]
    return ", ".join([*words, *counted])


def _rounded_down(amount: int) -> int:
    """To two significant digits."""
    step: int = 10 ** max(len(str(amount)) - 2, 0)
    return amount - amount % step
