"""BudgetQuota: what one namespace may spend."""

from typing import Annotated

from pydantic import Field

from boundedrun.api.account import MAX_BOOKINGS
from boundedrun.api.fields import Conditions, Dollars, Line, Metadata, Model, Time, Word
from boundedrun.api.ladder_status import PriceInForce
from boundedrun.api.run_spec import PositiveSpan

MAX_OFFERED_RUNGS = 512


class CostQuota(Model):
    """A run starts, or is extended, only while its whole budget fits. Days and months are UTC."""

    per_day: Dollars | None = None
    """Dollars a day, through all ladders. Without it, each ladder's own `quota` applies."""
    per_month: Dollars | None = None
    """Dollars a calendar month, through all ladders."""


class LargestRun(Model):
    """The highest ceilings that one run may have, extensions included. A batch's items count as runs."""

    cost_usd: Dollars | None = None
    """The highest `budget.costUSD`."""
    wall_time: PositiveSpan | None = None
    """The highest `budget.wallTime`."""


class BudgetQuotaSpec(Model):
    """The limits. Each is optional, and if a namespace has several quotas, all of them apply."""

    cost_usd: CostQuota | None = None
    """What the namespace's runs may spend together."""
    max_run: LargestRun | None = None
    """The largest run. A larger one fails at once."""
    max_running: Annotated[int, Field(ge=0, le=MAX_BOOKINGS)] | None = None
    """The most runs under way at once. A batch's items count, and a run's children share its slot."""


class Period(Model):
    """The namespace's money in one day or month."""

    spent_usd: float = 0
    """Dollars spent, including by runs that are under way."""
    booked_usd: float = 0
    """Dollars that runs under way may yet spend."""
    limit_usd: float | None = None
    """The limit. Absent if this quota sets none for the period."""
    left_usd: float | None = None
    """Dollars that new runs can book under that limit."""
    ends_at: Time
    """When the next period begins."""
    summary: Word = ""
    """Spend against the limit, for `kubectl get`."""


class OfferedRung(Model):
    """One model that the namespace's runs can reach."""

    ladder: Line
    """The ladder, for `spec.ladder`."""
    role: Word
    """The role, for `spec.roles`."""
    model: Line
    """The rung, as `provider/model`. A role's rungs are listed best first."""
    price: PriceInForce | None = None
    """The price that calls are charged at."""


class LadderQuota(Model):
    """A ladder's own daily quota, which applies because no BudgetQuota sets `costUSD.perDay`."""

    ladder: Line
    """The ladder."""
    today: Period
    """The money that goes through it today."""


class BudgetQuotaStatus(Model):
    """A report, refreshed every few seconds. The books themselves are kept out of tenants' reach."""

    observed_generation: int = -1
    """The generation of the spec that this describes."""
    conditions: Conditions = []
    """`Ready` is true once the quota is in force. `NearlyGone` is true while 80% of a limit is spent."""
    today: Period | None = None
    """The money of this day."""
    this_month: Period | None = None
    """The money of this month."""
    running: int = 0
    """The slots that runs and batches hold."""
    queued: int = 0
    """The runs and batches that wait for the quota."""
    ladder_quotas: Annotated[list[LadderQuota], Field(max_length=MAX_OFFERED_RUNGS)] = []
    """The ladders' daily quotas that are in force."""
    rungs: Annotated[list[OfferedRung], Field(max_length=MAX_OFFERED_RUNGS)] = []
    """The roles, models and prices that the namespace may use."""


class BudgetQuota(Model):
    """Limits what the runs of one namespace may spend. Tenants read it, and administrators write it."""

    metadata: Metadata
    spec: BudgetQuotaSpec
    status: BudgetQuotaStatus = Field(default_factory=BudgetQuotaStatus)
