"""The Jobs and pods of runs: what is there, and making it match a run's status."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from boundedrun.api.fields import Json
from boundedrun.api.run import MAX_VERIFY_OUTPUT, BoundedRun
from boundedrun.api.start import Stage, Start
from boundedrun.controller.jobs import causes, labels, manifests, pod_status
from boundedrun.controller.jobs.inventory import Inventory
from boundedrun.controller.jobs.manifests import DEADLINE_SLACK_SECONDS, Installation
from boundedrun.core.budget import spend
from boundedrun.core.start import verify_pod
from boundedrun.core.start.facts import Clock, PodStatus
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ApiError, ignoring
from boundedrun.kube.informer import key_of
from boundedrun.kube.resources import CLAIMS, JOBS, MERGE, PODS, SECRETS, STRATEGIC, Resource

KEPT_STARTS = 5
"""The Jobs and pods of this many starts are kept, for `kubectl logs`."""
_ASK_WHY_AFTER_SECONDS = 10


@dataclass(frozen=True)
class JobState:
    """The agent's Job or the exit check's, with its pods."""

    is_verify: bool
    raw: Json | None
    pods: list[Json]
    status: PodStatus


class JobManager:
    def __init__(self, kube: Kube, installation: Installation, on_change: Callable[[str], None]) -> None:
        self._kube, self._installation = kube, installation
        self._inventory = Inventory(kube, on_change)
        self.informers = self._inventory.informers

    @property
    def installation(self) -> Installation:
        return self._installation

    def tell_of_pods(self, listener: Callable[[Json, bool], None]) -> None:
        self._inventory.on_pod = listener

    async def read(self, run: BoundedRun, start: Start, clock: Clock) -> JobState:
        """Reads the Job that belongs to the start's stage."""
        namespace, is_verify = run.metadata.namespace, start.stage is Stage.VERIFYING
        name, launched, chosen = start.job, start.launched, start.pod
        if is_verify:
            name, launched, chosen = manifests.verify_job_name(start), start.verify_launched, None
        part = "verify" if is_verify else "agent"
        wanted = {labels.RUN_UID: run.metadata.uid, labels.START: str(start.number), labels.PART: part}

        def counts(pod: Json) -> bool:
            pod_name = pod["metadata"]["name"]
            is_ours = pod["metadata"]["labels"] == wanted and pod["job"] in (None, name)
            may_run = chosen in (None, pod_name) or not pod["gated"]
            return is_ours and may_run and pod_name not in start.replaced_pods

        job = self._inventory.job(namespace, name)
        pods = [*filter(counts, self._inventory.pods_as_they_ended(run))]
        had_pod = chosen is not None

        # A watch may lag, so the API server is asked before a Job or pod is taken to be missing.
        if job is None or pod_status.read(job, pods, had_pod=had_pod).lost:
            found = await self._kube.get(JOBS, namespace, name)
            job = found and pod_status.slim_job(found)
        if not pods and (had_pod or (job["status"]["ended"] if job else launched)):
            selector = ",".join(f"{key}={value}" for key, value in wanted.items())
            listed = await self._kube.list(PODS, namespace, labelSelector=selector)
            pods = [*filter(counts, map(pod_status.slim_pod, listed))]

        state = pod_status.read(job, pods, had_pod=had_pod) if job or launched else PodStatus()
        if job and not pods and await self._ended_by_itself(run, job, chosen, clock):
            state = pod_status.read_without_pod(job, start.pod_named_at or 0)
        elif job and state.detail.startswith("waiting for"):
            state = await self._explain_wait(run, job, pods, state, clock)
        return JobState(is_verify, job, pods, state)

    async def _ended_by_itself(self, run: BoundedRun, job: Json, pod: str | None, clock: Clock) -> bool:
        """A Job also completes when its pod is evicted and exits 0. Only the kubelet's Event tells that."""
        status = job["status"]
        if status["exitCode"] is None:
            return False
        event_may_be_gone = clock.now - (status["endedAt"] or clock.now) > causes.EVENTS_LAST_SECONDS
        will_be_checked = run.spec.verify and job["metadata"]["labels"][labels.PART] == "agent"
        if event_may_be_gone and status["exitCode"] == 0 and not will_be_checked:
            return False
        return not await causes.was_killed(self._kube, job, pod)

    async def _explain_wait(
        self, run: BoundedRun, job: Json, pods: list[Json], state: PodStatus, clock: Clock
    ) -> PodStatus:
        if state.blocked_since is None:
            return state
        # Listing Events is slow, so a wait gets time to end first, unless the Job failed to make its pod.
        was_refused = not pods and job["status"]["triedInVain"]
        patience = 0 if was_refused else min(_ASK_WHY_AFTER_SECONDS, run.spec.start_timeout / 2)
        if not clock.passed(state.blocked_since + patience):
            return state
        waited = clock.now - state.blocked_since
        clock.wake_at(clock.now + min(max(waited, 1), 3 * _ASK_WHY_AFTER_SECONDS))
        why = await causes.last_warning(self._kube, (pods or [job])[0])
        return replace(state, detail=why, refused=was_refused and causes.is_lasting(why)) if why else state

    async def output(self, job: JobState) -> str:
        if not job.pods:
            return ""
        pod = job.pods[0]
        container = pod_status.deciding_container(pod)
        query = {"container": container, "tailLines": "200", "limitBytes": str(2**20)}
        try:
            log = await self._kube.send("GET", f"{PODS.path(*key_of(pod))}/log", query=query)
        except ApiError as error:
            return f"(the output could not be read: {error})"
        return log[-MAX_VERIFY_OUTPUT:].decode(errors="replace")

    async def launch_agent(self, run: BoundedRun, start: Start, token: str) -> None:
        if run.spec.verify and run.status.verify_pod is None:
            raise ApiError(422, verify_pod.TOO_LARGE)
        job = _built(lambda: manifests.agent_job(run, start, self._installation))
        secret = manifests.secret(run, start, token, self._installation)
        if volume_claim := manifests.volume_claim(run):
            await self._create(CLAIMS, volume_claim)
        if not await self._create(SECRETS, secret):  # An operator died before it made the Job.
            await self._kube.delete(SECRETS, *key_of(secret))
            await self._kube.create(SECRETS, secret)
        await self._create(JOBS, job)

    async def launch_verify(self, run: BoundedRun, start: Start) -> None:
        if check := run.spec.verify:
            job = _built(lambda: manifests.verify_job(run, start, check, self._installation))
            await self._create(JOBS, job)

    async def lift_scheduling_gate(self, start: Start, job: JobState) -> None:
        for pod in job.pods:
            if pod["gated"] and pod["metadata"]["name"] == start.pod:
                lifted = {"schedulingGates": [{"name": labels.GATE, "$patch": "delete"}]}
                await self._patch(PODS, pod, lifted, STRATEGIC)

    async def stop(self, job: JobState) -> None:
        """A pod's deadline ends it gracefully, as deleting would, but leaves its logs."""
        if job.raw and (job.status.started_at is None or job.status.blocked_since is not None):
            await self._kube.delete(JOBS, *key_of(job.raw))
        for pod in job.pods:
            if not pod["stopping"] and job.status.started_at is not None:
                await self._patch(PODS, pod, {"activeDeadlineSeconds": 1})
        # The kubelet ends it from here on. The Job's deadline would delete it in the middle of its grace.
        if job.raw and job.raw["spec"]["activeDeadlineSeconds"] and job.status.started_at is not None:
            await self._patch(JOBS, job.raw, {"activeDeadlineSeconds": None})

    async def move_deadline(self, run: BoundedRun, start: Start, job: JobState, clock: Clock) -> None:
        """The Job's deadline counts from its start or resume, and the wall time from the first container."""
        if job.raw is None or job.status.queued:
            return
        left = spend.wall_limit(run) - start.clock_offset + (run.spec.pause if start.paused_until else 0)
        since = job.raw["status"]["since"]
        current = job.raw["spec"]["activeDeadlineSeconds"] or 0
        wanted = math.ceil((start.started_at or clock.now) - since + left + DEADLINE_SLACK_SECONDS)
        if start.started_at is None:  # the deadline is pushed back before a slow pull has used half of it
            is_off = clock.passed(since + current - (left + DEADLINE_SLACK_SECONDS) / 2)
        else:
            is_off = abs(wanted - current) >= DEADLINE_SLACK_SECONDS / 2
        if is_off and wanted > 0:
            await self._patch(JOBS, job.raw, {"activeDeadlineSeconds": wanted})

    async def prune(self, run: BoundedRun, start: Start) -> None:
        """Removes old starts, and any Job that we are done with but that is still trying to run."""
        current = () if start.outcome else (start.job, manifests.verify_job_name(start))
        for job in self._inventory.jobs(run):
            namespace, name = key_of(job)
            number = int(job["metadata"]["labels"][labels.START] or 0)
            if number <= start.number - KEPT_STARTS:
                await self._kube.delete(SECRETS, namespace, name)
                await self._kube.delete(JOBS, namespace, name)
            elif number <= start.number and name not in current and not job["status"]["ended"]:
                state = pod_status.read(job, [pod for pod in self._inventory.pods(run) if pod["job"] == name])
                if state.queued or state.blocked_since is not None:
                    await self._kube.delete(JOBS, namespace, name)

    async def _create(self, resource: Resource, body: Json) -> bool:
        """Returns False if it exists. Validation is strict, so that a misspelt field is an error."""
        path = resource.path(body["metadata"]["namespace"])
        with ignoring(409):
            await self._kube.send("POST", path, body, {"fieldValidation": "Strict"})
            return True
        return False

    async def _patch(self, resource: Resource, raw: Json, spec: Json, kind: str = MERGE) -> None:
        with ignoring(404):
            await self._kube.patch(resource, *key_of(raw), {"spec": spec}, kind)


def _built(build: Callable[[], Json]) -> Json:
    """The API server does not check the inside of a template until it is a Job, so it may be any shape."""
    try:
        return build()
    except (TypeError, AttributeError, KeyError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise ApiError(422, f"spec.template is not a pod template ({cause})") from error
