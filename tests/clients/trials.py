"""Interrupts a real agent in the middle of its task, on any cluster, and judges by the provider's bill."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from clients.subjects import STEPS_FILE, SUBJECTS, manifest, steps_finished
from examples.manifests import apply, finish
from support.cluster import eventually
from support.lab import Lab, Run

PRICE = {"inputUSDPerMillion": 3, "outputUSDPerMillion": 15, "cacheReadUSDPerMillion": 0.3}
CACHE_WRITE_USD_PER_MILLION = {"anthropic": 3.75, "openai": 3, "gemini": 3}
AMPLE = {"tokens": "50M", "costUSD": 100}
PATIENCE_SECONDS = 600  # Eight agents start at once, perhaps on two cores.


@dataclass(frozen=True)
class Site:
    """Where the trials run."""

    new_lab: Callable[[], AbstractContextManager[Lab]]
    variables: Callable[[str], dict[str, str]]
    """What the pod needs to find an agent, given its package."""
    workspace: Callable[[Run], Path]
    restart: Callable[[], None]
    """Replaces the operator and every gateway."""


class Attempt:
    """One run of a subject's task, with a provider of its own."""

    def __init__(self, site, lab, name):
        self.site, self.lab, self.name, self.subject = site, lab, name, SUBJECTS[name]
        self.asked = []
        """The step that each of the provider's answers was for."""
        self.before_answering = lambda step: None
        maker, model = self.subject.maker, self.subject.model
        knobs = {"cache": maker, "rules": maker, "signs_thinking": True, "reasoning_tokens": 1000}
        lab.sim.model(model, reply=self._reply, tokens_per_chunk=50, **knobs)
        address = {"baseURL": lab.sim.url} if maker == "gemini" else {}
        price = PRICE | {"cacheWriteUSDPerMillion": CACHE_WRITE_USD_PER_MILLION[maker]}
        lab.ladder(
            providers=[lab.provider(type=maker, protocols=None, **address)],
            worker=[lab.rung(model, price=price)],
        )

    def _reply(self, turn):
        request = self.lab.sim.requests[-1]
        if request.probe:
            return "Here."
        self.asked.append(step := steps_finished(request.body))
        self.before_answering(step)
        return self.subject.reply(step)

    def start(self, pause, **budget):
        body = manifest(self.name)
        body["spec"]["pause"] = pause
        self.run = apply(self.lab, body, env=self.site.variables(self.subject.package), **AMPLE | budget)
        return self.run

    def finish(self):
        status = finish(self.run, timeout=PATIENCE_SECONDS)
        if self.run.get()["spec"].get("agent"):
            done = (self.site.workspace(self.run) / STEPS_FILE).read_text().split()
            assert done == [str(step) for step in range(self.subject.steps)]
        return status

    @property
    def billed(self):
        return [call for call in self.lab.sim.calls() if call.bill]


@contextmanager
def attempt(site, name):
    with site.new_lab() as lab:
        yield Attempt(site, lab, name)
        assert [each.headers.get("host") for each in lab.sim.requests if each.method == "CONNECT"] == []


@dataclass(frozen=True)
class Held:
    seconds: float
    calls_before: int
    calls: int
    uninterrupted_usd: float
    usd: float
    rewrite_usd: float
    """What the first call after the pause paid because the provider's cache had expired."""

    @property
    def ratio(self):
        return (self.usd - self.rewrite_usd) / self.uninterrupted_usd

    def __str__(self):
        return (
            f"held {self.seconds:.0f} s after {self.calls_before} of {self.calls} calls; "
            f"${self.usd:.4f} with ${self.rewrite_usd:.4f} for an expired cache, "
            f"against ${self.uninterrupted_usd:.4f}: {self.ratio:.3f}"
        )


def hold(site, name, seconds, meanwhile=lambda: None):
    """Runs the task whole, and then on 70% of what that cost, with an extension after `seconds`."""
    with attempt(site, name) as whole:
        whole.start("0s")
        whole.finish()
    uninterrupted = whole.lab.sim.bill().usd

    with attempt(site, name) as held:
        budget, sim = round(0.7 * uninterrupted, 4), held.lab.sim
        # The default of an hour would end just before an hour's hold does.
        run = held.start(f"{max(3600, seconds + 300)}s", costUSD=budget)
        status = run.wait(lambda status: status["phase"] in ("Exhausted", "Succeeded"), PATIENCE_SECONDS)
        assert status["reason"] == "CostExhausted" and is_paused(status), f"{status}\n{run.logs()}"
        before, since = sim.bill(), time.monotonic()
        assert 0 < before.calls < held.subject.turns and before.usd <= budget

        meanwhile()
        while (left := since + seconds - time.monotonic()) > 0:
            time.sleep(min(left, 10))
            assert is_paused(run.status), f"lost after {time.monotonic() - since:.0f} s\n{run.logs()}"
        assert sim.bill() == before
        waited = time.monotonic() - since
        run.patch(budget={"costUSD": AMPLE["costUSD"]})

        assert held.finish()["start"]["number"] == 1, run.logs(0)
        assert held.asked == whole.asked == list(range(held.subject.turns))
        assert run.agrees_with(sim.bill())
        lost = whole.billed[before.calls].usage.cached - held.billed[before.calls].usage.cached
        extra = CACHE_WRITE_USD_PER_MILLION[held.subject.maker] - PRICE["cacheReadUSDPerMillion"]
        rewrite = max(lost, 0) * extra / 1e6 if waited > 300 else 0
        return Held(waited, before.calls, sim.bill().calls, uninterrupted, sim.bill().usd, rewrite)


def evict_and_outlast_a_pause(site, name):
    """Returns the steps that were asked for. The first pod is evicted as it waits for step 1, and the second
    is paused before step 3 until its pause ends."""
    with attempt(site, name) as tried:
        cluster, namespace = tried.lab.cluster, tried.lab.namespace

        def evict(step):
            if tried.asked == [0, 1]:
                pod = tried.run.pods()[0]["metadata"]["name"]
                cluster.evict(namespace, pod)
                eventually(lambda: not cluster.get("pods", namespace, pod), PATIENCE_SECONDS)

        tried.before_answering = evict
        run = tried.start("2s", calls=4)
        status = run.wait(lambda s: s["phase"] == "Exhausted" and "outcome" in s["start"], PATIENCE_SECONDS)
        assert status["reason"] == "CallsExhausted", f"{status}\n{run.logs()}"
        run.patch(budget={"calls": 100})
        run.started(3)

        status = tried.finish()
        assert [past["outcome"] for past in status["history"]] == ["Evicted", "Stopped", "Completed"]
        return tried.asked


def is_paused(status):
    return any((each["type"], each["status"]) == ("Paused", "True") for each in status["conditions"])


@contextmanager
def side_by_side(request, test, trial):
    """Begins the trial of every selected case of `test`, so that their waits overlap. Gives the futures."""
    names = selected(request, test)
    with ThreadPoolExecutor(len(names)) as pool:
        yield {name: pool.submit(trial, name) for name in names}


def selected(request, test):
    ours = (item for item in request.session.items if item.module is request.module)
    return [item.callspec.params["name"] for item in ours if item.function is test]
