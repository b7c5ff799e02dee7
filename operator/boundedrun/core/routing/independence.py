"""The grader is never the model that built."""

from typing import NamedTuple

from boundedrun.api.fields import Model
from boundedrun.api.ladder import LadderSpec
from boundedrun.api.ledger import MAX_CLAIMS, ModelClaim
from boundedrun.api.run import BoundedRun
from boundedrun.core.routing.model_names import may_be_same


class Identity(NamedTuple):
    """A model, whichever provider serves it."""

    model: str
    family: str


class Change(Model):
    """The claims that all runs with one `spec.change` in a namespace share."""

    claims: list[ModelClaim] = []


def change_of(run: BoundedRun) -> str | None:
    """The name of the record that the run shares. A run with children has one, so that they share it."""
    return run.spec.change or (f"children-of-{run.metadata.uid}" if run.spec.children else None)


def rivals(ladder: LadderSpec, role: str) -> frozenset[str]:
    return frozenset(other for group in ladder.independent_roles if role in group for other in group) - {role}


def barred_by(claims: list[ModelClaim], ladder: LadderSpec, role: str, who: Identity) -> ModelClaim | None:
    """The claim of a rival role that keeps `role` from this model."""
    others, by_family = rivals(ladder, role), ladder.independence == "Family"
    for claim in claims:
        if claim.role not in others:
            continue
        if may_be_same(claim.model, who.model) or (by_family and claim.family == who.family):
            return claim
    return None


def has_worked(claims: list[ModelClaim], role: str, who: Identity) -> bool:
    return any(claim.role == role and claim.model == who.model and not claim.pending for claim in claims)


def stake(claims: list[ModelClaim], ladder: LadderSpec, role: str, who: Identity, holder: str) -> bool:
    """Claims the model ahead of a call. It fails if a rival has the model, or the list is full."""
    if barred_by(claims, ladder, role, who):
        return False
    claim = ModelClaim(role=role, model=who.model, family=who.family, pending=holder)
    if claim not in claims and not has_worked(claims, role, who):
        if len(claims) >= MAX_CLAIMS:
            return False
        claims.append(claim)
    return True


def conclude(claims: list[ModelClaim], role: str, who: Identity, holder: str, *, worked: bool) -> None:
    """Makes the holder's claim lasting or, if the model only turned calls away, takes it back."""
    claims[:] = [c for c in claims if (c.role, c.model, c.pending) != (role, who.model, holder)]
    if worked and not has_worked(claims, role, who) and len(claims) < MAX_CLAIMS:
        claims.append(ModelClaim(role=role, model=who.model, family=who.family))
