"""The gate before a start: the run's ladder must be able to serve it, and its account must have room."""

from boundedrun.api.reasons import Admission
from boundedrun.api.run import BoundedRun
from boundedrun.api.start import ModelCard
from boundedrun.controller.accounts.bookkeeper import Bookkeeper
from boundedrun.core import lifecycle
from boundedrun.core.accounts import owners, run_account
from boundedrun.core.accounts.booking import Booked, Request
from boundedrun.core.budget import spend
from boundedrun.core.routing import gate, independence
from boundedrun.core.routing.gate import NotAdmitted
from boundedrun.fleet.health import RungHealth
from boundedrun.fleet.live_ladders import Fleet, LiveLadder
from boundedrun.fleet.model_cards import card_of
from boundedrun.kube.documents import Unreadable
from boundedrun.kube.records import Records


class Gate:
    def __init__(self, fleet: Fleet, health: RungHealth, records: Records, books: Bookkeeper) -> None:
        self._fleet, self._health, self._records, self._books = fleet, health, records, books

    async def admit(self, run: BoundedRun, now: float) -> tuple[NotAdmitted | None, Booked]:
        try:
            refusal = self.check_ladder(run, now)
            return refusal, await self._book(run, refusal is not None, now)
        except Unreadable as fault:
            self._books.leave(run.metadata.uid)
            return NotAdmitted(Admission.RECORD_UNREADABLE, str(fault)), _no_money(run)

    def check_ladder(self, run: BoundedRun, now: float) -> NotAdmitted | None:
        ladder = self._fleet.ladder_for(run) if run.spec.needs_ladder else None
        if ladder is None or isinstance(ladder, NotAdmitted):
            return ladder
        faults = {name: rung.skip for name, rung in ladder.upstreams.items()}
        change = self._records.change_of(run)
        snapshot = self._health.snapshot(ladder, run, change.value.claims if change else [])
        return gate.check_upstreams(run.spec, faults) or gate.check_roles(snapshot, now)

    def main_model(self, run: BoundedRun) -> ModelCard | None:
        ladder, roles = self._fleet.ladder_for(run), run.spec.roles
        return card_of(ladder, run.spec, roles[0]) if roles and isinstance(ladder, LiveLadder) else None

    def independence(self, run: BoundedRun) -> str:
        ladder = self._fleet.ladders.get(run.spec.ladder)
        if ladder is None:
            return run.status.safeguards.independence
        rivals = {rival for role in run.spec.roles for rival in independence.rivals(ladder.spec, role)}
        is_in_force = rivals if independence.change_of(run) else rivals.intersection(run.spec.roles)
        return ladder.spec.independence if is_in_force else "NotApplicable"

    def forecast(self, run: BoundedRun, now: float) -> Booked:
        """What the run's account would answer now."""
        request, too_large = self._request(run, False, now)
        return self._complete(run, request, too_large, self._books.forecast(request))

    async def release(self, run: BoundedRun) -> None:
        """Gives its account back what the run can no longer spend."""
        await self._books.release(owners.holder(run), owners.committed(run))

    async def _book(self, run: BoundedRun, ladder_refuses: bool, now: float) -> Booked:
        """Books the whole budget of a run that wants to run, before the gateways are told of it."""
        if run.spec.needs_ladder and run.spec.ladder not in self._fleet.ladders and not run.spec.parent:
            self._books.leave(run.metadata.uid)
            return _no_money(run)  # The ladder may come with a quota.
        request, too_large = self._request(run, ladder_refuses, now)
        return self._complete(run, request, too_large, await self._books.book(request))

    def _request(
        self, run: BoundedRun, ladder_refuses: bool, now: float
    ) -> tuple[Request, NotAdmitted | None]:
        # An exhausted run asks even while its ladder is down, since the answer decides whether it resumes.
        waits = ladder_refuses and not run.status.open_start and not run.status.exhaustion
        asks = not waits and lifecycle.asks_for_budget(run, now)
        too_large = (
            run_account.too_large(run, self._books.quotas.of(run.metadata.namespace)) if asks else None
        )
        return run_account.request(run, wants=asks and not too_large), too_large

    def _complete(
        self, run: BoundedRun, request: Request, too_large: NotAdmitted | None, answer: Booked
    ) -> Booked:
        if answer.budget is None:
            answer = answer._replace(budget=request.budget)
        if too_large and not answer.is_orphan:
            # Without a new request its booking is not confirmed, so only a start under way may go on.
            slots = answer.slots if request.is_open else 0
            answer = answer._replace(refusal=too_large, is_final=True, slots=slots)
        return run_account.within_largest(answer, self._books.quotas.of(run.metadata.namespace))


def _no_money(run: BoundedRun) -> Booked:
    return Booked(spend.declared(run)._replace(pico=0))
