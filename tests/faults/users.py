"""What users do during the storm: apply runs, suspend some for a moment, and extend some that run out."""

import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

import httpx

from faults.provider import CALL_TOKENS, CALL_USD
from support.cluster import ApiError

ROOMY = {"tokens": 1_000_000, "costUSD": 10, "calls": 10_000, "wallTime": "1200s", "attempts": 6}
RAISABLE = {"TokensExhausted": "tokens", "CostExhausted": "costUSD", "CallsExhausted": "calls"}
NEIGHBOURS = ["poison", "filtered", "huge-cap", "slow", "large", "lower"]
SWALLOWERS = ["swallows-outage", "swallows-ledger", "swallows-timeout"]


@dataclass
class Order:
    """One run. `raises` holds, for each extension, when it was first asked for and the budget before it."""

    name: str
    steps: int
    width: int
    budget: dict
    manner: str = "plain"
    extends: bool = False
    suspends: bool = False
    in_calm: bool = False
    applied: float = 0
    raises: list = field(default_factory=list)

    @property
    def pause(self):
        """One that will be extended waits for it through any fault. Another's pause must end by itself."""
        return "0s" if self.manner != "forgetful" else "20m" if self.extends else "8s"


def warm_up_orders():
    """One run on each rung with room to spare, from which the gateways learn what it really bills."""
    return [Order("warm-up", 5, 2, ROOMY, "lower", in_calm=True)]


def calm_orders():
    """Every bad neighbour at once, beside two ordinary runs."""
    manners = [*NEIGHBOURS, "plain", "plain"]
    return [Order(f"calm-{n}", 4, 2, ROOMY, manner, in_calm=True) for n, manner in enumerate(manners)]


def draw_orders(rng, count):
    """In turn: a swallower, a bad neighbour, an ordinary run, and each of the five ceilings set too low.

    Half of the runs that will run out of tokens, money or calls save no checkpoint, and so are paused.
    """
    orders, neighbours, swallowers = [], cycle(NEIGHBOURS), cycle(SWALLOWERS)
    for number in range(count):
        steps, width = rng.randint(6, 14), rng.randint(1, 4)
        calls = round(steps * width * rng.uniform(0.4, 0.9))
        manners, tight = [
            (swallowers, {}),
            (neighbours, {}),
            (None, {"tokens": calls * CALL_TOKENS}),
            (None, {"costUSD": round(calls * CALL_USD, 6)}),
            (None, {"calls": calls}),
            (None, {}),
            (None, {"wallTime": f"{steps // 2}s"}),
            (None, {"attempts": 1}),
        ][number % 8]
        manner = next(manners) if manners else "plain"
        if manner in SWALLOWERS:
            steps = 2  # so that it is soon ready for its last call
        elif manner == "poison":
            steps = 4  # one round of poison, since the gateway spends 10 s on each try
        extends, suspends = rng.random() < 0.5, rng.random() < 0.2
        if tight.keys() & RAISABLE.values() and (number // 8 + number) % 2 == 0:
            manner, extends = "forgetful", number % 3 > 0
        orders.append(Order(f"run-{number}", steps, width, ROOMY | tight, manner, extends, suspends))
    return orders


class Users:
    def __init__(self, lab, orders, diaries, seconds):
        self._lab, self._diaries = lab, diaries
        self._orders = {order.name: order for order in orders}
        self._due = {order.name: time.time() + n * seconds / len(orders) for n, order in enumerate(orders)}
        self._resumed = set()
        self._gateways = [gateway.url for gateway in lab.cluster.gateways]

    def attend(self, patience):
        """Returns when every run is at rest with nothing more to ask of it, or when nothing moves."""
        while patience.lasts():
            with suppress(ApiError, httpx.TransportError):  # the API server is under the storm too
                self._apply_due()
                runs = self._lab.cluster.list("runs", self._lab.namespace)
                runs = [run for run in runs if run["metadata"]["name"] in self._orders]
                acted = [self._steer(self._orders[run["metadata"]["name"]], run) for run in runs]
                if not self._due and not any(acted) and all(map(is_at_rest, runs)):
                    return
            time.sleep(1 + len(self._orders) / 200)

    def _apply_due(self):
        for name in [name for name, at in self._due.items() if at <= time.time()]:
            order = self._orders[name]
            words = [
                Path(__file__).with_name("agent.py"),
                self._diaries / name,
                order.manner,
                order.steps,
                order.width,
            ]
            command = [sys.executable, "-IS", *map(str, words), *self._gateways]
            order.applied = order.applied or time.time()
            self._lab.run(command, name, gracePeriod="3s", pause=order.pause, **order.budget)
            del self._due[name]

    def _steer(self, order, run):
        status = run.get("status", {})
        if run["spec"].get("suspend"):
            self._resumed.add(order.name)
            return self._patch(order, suspend=False)
        if order.suspends and order.name not in self._resumed and status.get("phase") == "Running":
            return self._patch(order, suspend=True)
        if order.extends and not order.raises and (ceiling := RAISABLE.get(status.get("reason"))):
            order.raises.append((time.time(), order.budget))
            raised = ROOMY[ceiling] if order.manner == "forgetful" else order.budget[ceiling] * 2
            order.budget = order.budget | {ceiling: raised}
        if run["spec"]["budget"] != order.budget:
            return self._patch(order, budget=order.budget)
        return False

    def _patch(self, order, **spec):
        self._lab.cluster.patch("runs", self._lab.namespace, order.name, {"spec": spec})
        return True


def is_at_rest(run):
    status = run.get("status", {})
    return (
        status.get("phase") in ("Succeeded", "Exhausted")
        and status["observedGeneration"] == run["metadata"]["generation"]
        and "outcome" in status.get("start", {"outcome": None})
        and not status["ledger"]["grants"]
    )
