"""What became of one request to one rung. The ledger, rung health and telemetry each observe it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from boundedrun.api.fields import Metadata
from boundedrun.api.ladder_status import Overrun
from boundedrun.core.budget.amount import NOTHING, Amount
from boundedrun.core.routing.choice import Skip
from boundedrun.fleet.rungs import LiveRung
from boundedrun.providers.backends.failures import NO_CAPACITY, Failure
from boundedrun.providers.pricing.billing import Billing
from boundedrun.providers.pricing.prices import NO_CACHE_USE, CacheUse


@dataclass(eq=False, slots=True)
class CallResult:
    """From the moment of sending it holds the worst case, so it is safe to observe however the call ends."""

    run: Metadata
    start: int
    rung: LiveRung
    protocol: str
    skipped: Sequence[Skip]
    began_at: float
    client_headers: Mapping[str, str] = field(repr=False)
    """Read for the trace context alone."""
    request_digest: int | None = None
    input_bound: int = 0
    is_repeat: bool = False
    translated: bool = False
    dropped: tuple[str, ...] = ()

    sent_at: float | None = None
    heard_at: float = 0
    """When the request was sent, or the latest of its output came."""
    status: int | None = None
    outcome: str = "Abandoned"
    failure: Failure | None = None
    judges_rung: bool = True
    """False where a failure says nothing of the rung's health."""
    is_resent_if_reset: bool = False
    abandoned_at: float = 0
    """When its client was seen to have hung up."""
    is_blamed: bool = False
    """Its silence has been held against the rung, before its end."""

    charge: Amount = NOTHING
    output_tokens: int = 0
    cache: CacheUse = NO_CACHE_USE
    missed_cache: bool | None = None
    """Set for a turn of a long conversation: whether most of its prompt was billed in full."""
    estimated: bool = False
    """The charge is a worst case, since no usage arrived."""
    overrun: Overrun | None = None
    """Set if the bill passed the hold: what later calls to the rung must be held for."""
    passed_cap: int | None = None
    """The cap, if the provider wrote past it."""

    @property
    def input_tokens(self) -> int:
        return self.charge.tokens - self.output_tokens

    @property
    def served(self) -> bool:
        return self.outcome in ("Answered", "Cached")

    @property
    def will_be_resent(self) -> bool:
        """A free reset is most often a pooled connection that the provider had just closed."""
        return self.is_resent_if_reset and self.outcome == "ConnectionLost" and self.charge == NOTHING

    def confirm(self, charge: Amount, output_tokens: int = 0) -> None:
        self.charge, self.output_tokens, self.estimated = charge, output_tokens, False

    def fail(self, failure: Failure, now: float, input_charge: Amount = NOTHING) -> None:
        """Lowers a charge that is still the hold to the most that this failure may have been billed."""
        if failure.reason == NO_CAPACITY and not self.rung.service_tier:
            failure = replace(failure, callers_fault=True)  # The client asked for flex, and others need not.
        self.failure, self.outcome = failure, failure.reason
        billing = failure.billing.after(now - (self.sent_at or now))
        if self.estimated and billing is Billing.NOTHING:
            self.confirm(NOTHING)
        elif self.estimated and billing is Billing.INPUT:
            self.charge, self.output_tokens = input_charge, 0
