"""Calls that wait out a pause on threads of their own, while the test extends or stops their run."""

from concurrent.futures import ThreadPoolExecutor

from support.cluster import eventually
from support.lab import condition

_threads = ThreadPoolExecutor(32)
later = _threads.submit


def paused(run):
    return run.wait(lambda status: condition(status, "Paused")["status"] == "True")


def waiting(run, count):
    """Returns once the gateways hold this many paused calls."""

    def held():
        samples = run.cluster.metrics(*(gateway.url for gateway in run.cluster.gateways))
        return samples.total("boundedrun_paused_calls") == count

    eventually(held)


def extend(run, **budget):
    run.patch(budget=budget)
