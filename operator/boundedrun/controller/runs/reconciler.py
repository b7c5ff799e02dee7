"""One pass over one run: gather the facts, decide and write its status, then make the cluster match."""

import hmac
import random
import secrets
import time
from contextlib import suppress
from dataclasses import replace
from math import inf

from pydantic import ValidationError

from boundedrun.api.fields import Json
from boundedrun.api.run import BoundedRun
from boundedrun.api.run_spec import Budget
from boundedrun.api.spending import MAX_BUDGET_CHANGES
from boundedrun.api.start import Stage, Start
from boundedrun.controller import acknowledgement, phase_log
from boundedrun.controller.events import EventRecorder
from boundedrun.controller.expiry import Expiry
from boundedrun.controller.jobs import causes
from boundedrun.controller.jobs.manager import JobManager, JobState
from boundedrun.controller.notifications.outbox import Outbox
from boundedrun.controller.runs import token_secret
from boundedrun.controller.runs.admission import Gate
from boundedrun.controller.runs.children import Families
from boundedrun.controller.runs.gateways import Gateways
from boundedrun.controller.workqueue import Priority
from boundedrun.core import lifecycle
from boundedrun.core.accounts import owners
from boundedrun.core.notifications import news
from boundedrun.core.run import budget_changes, due_events, size
from boundedrun.core.start import stages, tokens
from boundedrun.core.start.facts import Clock, Facts, PodStatus
from boundedrun.kube.client import Kube
from boundedrun.kube.documents import run_status
from boundedrun.kube.errors import ApiError
from boundedrun.kube.resources import RUNS

_TOKEN_SEED = secrets.token_bytes(32)


class _Outdated(Exception):
    """The run's spec or Job changed while the facts were being gathered."""


class RunReconciler:
    """There is one for each run. Nothing that it remembers between passes needs to survive a restart."""

    def __init__(
        self,
        kube: Kube,
        jobs: JobManager,
        gate: Gate,
        gateways: Gateways,
        outbox: Outbox,
        expiry: Expiry,
        families: Families,
        raw: Json,
    ) -> None:
        self.document = run_status(kube, raw)
        self._kube, self._jobs, self._gate, self._gateways = kube, jobs, gate, gateways
        self._events, self._outbox, self._expiry = EventRecorder(kube, "BoundedRun"), outbox, expiry
        self._families = families
        self._launch_error: ApiError | None = None
        self._has_published_token = False
        self._budgets: list[budget_changes.Version] = []
        self._exit_version: int | None = None
        """The resource version at which status first showed that the agent had exited."""

    @property
    def run(self) -> BoundedRun:
        return self.document.value

    def see(self, raw: Json) -> None:
        """Takes a version of the run from the watch, which alone says who wrote each field."""
        if not self._budgets or raw["metadata"]["generation"] > self._budgets[-1].generation:
            with suppress(ValidationError):  # The index reports a run that cannot be read.
                seen = budget_changes.version_of(raw, Budget, time.time())
                self._budgets = [*self._budgets, seen][-MAX_BUDGET_CHANGES:]
        raw["metadata"].pop("managedFields", None)
        self.document.offer(raw)

    def priority(self) -> Priority:
        """In a burst, making Jobs and stopping runs go before noting that a pod is still pending."""
        run, start = self.run, self.run.status.start
        is_starting = start and start.stage < Stage.RUNNING and not start.hit
        return Priority.LAST if is_starting and run.is_current else Priority.NORMAL

    async def reconcile(self) -> float:
        """Returns the time at which the run needs another pass, even if nothing changes."""
        before, clock = self.run, Clock(time.time())
        if before.metadata.deletion_timestamp is not None:
            return inf
        start = before.status.open_start
        job = await self._jobs.read(before, start, clock) if start and not before.spec.is_external else None
        facts = await self._gather(before, job, clock)

        def decide(run: BoundedRun) -> None:
            if _premises(run) != _premises(before):
                raise _Outdated
            budget_changes.note(run, self._budgets)
            lifecycle.advance(run, facts)

        try:
            # What a gateway reported may be in a version of the run that our watch has yet to bring.
            await self.document.update(decide, fresh=facts.reported)
        except _Outdated:
            return clock.now
        except ApiError as error:
            # A spec can fill its object and leave no room for a status, so only an Event can say so.
            limit = size.too_large_to_start(before, before.metadata.creation_timestamp)
            if limit is None or "request is too large" not in str(error):
                raise
            await self._events.post(before.metadata, [due_events.warning(limit)])
            if not owners.is_open(self.run):  # It has booked for a start that it will never have.
                await self._gate.release(self.run)
            return inf
        run = self.run
        phase_log.note("BoundedRun", run.metadata, before.status.phase, run.status)
        try:
            await acknowledgement.renew(self._kube, RUNS, run, before)
            await self._apply(run, job, clock)
            await self._families.tend(self.document, clock)
        finally:
            await self._events.post(run.metadata, due_events.for_run(run, clock.now))
            await self._outbox.announce(self.document, run.spec.ladder, news.of_run(run))
        await self._expiry.follow(self.run, clock)
        return clock.alarm

    async def _gather(self, run: BoundedRun, job: JobState | None, clock: Clock) -> Facts:
        if run.status.phase == "Succeeded":
            return Facts(clock, reported=False, dead_grants=self._gateways.dead_grants)
        ladder_refusal, booked = await self._gate.admit(run, clock.now)
        pod, error = (
            job.status if job else PodStatus(exists=await self._has_token_secret(run)),
            self._launch_error,
        )
        pod = replace(pod, detail=str(error)) if error and not pod.exists else pod
        return Facts(
            clock=clock,
            chance=random.random(),
            token_hash=lambda number: tokens.digest(_token(run, number)),
            pod=replace(pod, lacks_room=pod.started_at is None and causes.is_lack_of_room(pod.detail)),
            verify_output=await self._jobs.output(job) if job and job.is_verify and not pod.live else "",
            job_refused=str(error) if error and _is_lasting(error) else None,
            ladder_refusal=ladder_refusal,
            model=self._gate.main_model(run),
            quota=booked,
            independence=self._gate.independence(run),
            reported=self._is_reported(),
            dead_grants=self._gateways.dead_grants,
        )

    async def _has_token_secret(self, run: BoundedRun) -> bool:
        start = run.status.open_start
        if not run.spec.is_external or start is None or start.launched:
            return False
        if start.token_hash == tokens.digest(_token(run, start.number)):
            return self._has_published_token
        # An operator before us made this token. If it also made the Secret, the token may be in use.
        return await token_secret.exists(self._kube, run, start, self._jobs.installation)

    def _is_reported(self) -> bool:
        run = self.run
        if run.status.start is None or run.status.start.stage is not Stage.EXITED:
            self._exit_version = None
            return False
        self._exit_version = self._exit_version or int(self.document.raw["metadata"]["resourceVersion"])
        return self._gateways.have_reported(run.metadata.uid, self._exit_version)

    async def _apply(self, run: BoundedRun, job: JobState | None, clock: Clock) -> None:
        self._launch_error = None
        if start := run.status.open_start:
            await self._launch(run, start, clock)
            if job and job.status.live:
                await self._steer(run, start, job, clock)
        elif lifecycle.may_release(run, clock):
            await self._gate.release(run)
        if run.status.start and not run.spec.is_external:
            await self._jobs.prune(run, run.status.start)

    async def _launch(self, run: BoundedRun, start: Start, clock: Clock) -> None:
        token = _token(run, start.number)
        try:
            if start.stage is Stage.VERIFYING and not start.verify_launched:
                await self._jobs.launch_verify(run, start)
            elif start.stage is Stage.LAUNCHING and start.token_hash == tokens.digest(token):
                await self._launch_agent(run, start, token, clock)
        except ApiError as error:
            self._launch_error = error
            raise

    async def _launch_agent(self, run: BoundedRun, start: Start, token: str, clock: Clock) -> None:
        if not run.spec.is_external:
            await self._jobs.launch_agent(run, start, token)
            return
        await token_secret.publish(self._kube, run, start, token, self._jobs.installation)
        self._has_published_token = True
        clock.alarm = clock.now  # No watch will tell us of the Secret.

    async def _steer(self, run: BoundedRun, start: Start, job: JobState, clock: Clock) -> None:
        # Sidecars can outlive the main container, and a pod can outlive a Job that was deleted without it.
        is_left_over = job.status.exit_code is not None or job.raw is None
        if job.is_verify:
            check = run.spec.verify
            if is_left_over or (check and stages.verify_is_late(check, job.status, clock)):
                await self._jobs.stop(job)
        elif start.stage is Stage.CANCELLED or (start.stage < Stage.EXITED and is_left_over):
            await self._jobs.stop(job)
        elif start.stage < Stage.EXITED:
            await self._jobs.lift_scheduling_gate(start, job)
            await self._jobs.move_deadline(run, start, job, clock)


def _token(run: BoundedRun, number: int) -> str:
    """The same on each pass, since a token goes into a Secret that the operator may not read back."""
    secret = hmac.digest(_TOKEN_SEED, f"{run.metadata.uid}/{number}".encode(), "sha256")
    return tokens.make(run.metadata, secret)


def _is_lasting(error: ApiError) -> bool:
    return error.status in (400, 422) or causes.is_lasting(str(error))


def _premises(run: BoundedRun) -> tuple[object, ...]:
    """The fields that decide which Job and pod are read, and what is booked from the quota."""
    start = run.status.start
    job = start and (start.number, start.stage, start.pod, start.verify_created_at, start.verify_launched)
    return run.metadata.generation, job
