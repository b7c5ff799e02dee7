"""A run, the pods that it may see, and one pass of the rules over it with time passed in."""

from boundedrun.api.run import BoundedRun
from boundedrun.core import lifecycle
from boundedrun.core.budget import spend
from boundedrun.core.start.facts import Clock, Facts, PodStatus

T0 = 1_800_000_000


def new_run(**spec):
    budget = {"tokens": 1000, "costUSD": 1, "wallTime": "100s", "attempts": 3} | spec.pop("budget", {})
    metadata = {"name": "run", "namespace": "team", "uid": "0123456789"}
    template = {"spec": {"containers": [{"name": "agent", "image": "agent:1"}]}}
    return BoundedRun.model_validate(
        {"metadata": metadata, "spec": {"budget": budget, "template": template} | spec}
    )


def step(run, at, **facts):
    """One pass, through the stored form. Gives the seconds from T0 at which the rules want the next."""
    clock = Clock(T0 + at)
    lifecycle.advance(run, Facts(clock, **facts))
    spend.restate(run, clock.now)
    run.status = type(run.status).model_validate(run.status.to_json())
    return clock.alarm - T0


def running(since):
    return PodStatus(exists=True, live=True, started_at=T0 + since, grace=5)


def exited(since, until, code):
    return PodStatus(
        exists=True, started_at=T0 + since, finished_at=T0 + until, exit_code=code, detail=f"exit code {code}"
    )


PENDING = PodStatus(exists=True, pod="pod", live=True, blocked_since=T0)
LOST = PodStatus(exists=True, lost=True, detail="the pod was deleted")
