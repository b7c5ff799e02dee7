"""What an agent may ask of a child. Whatever it sends, the child gets no more than its parent has."""

import hashlib
from collections.abc import Callable
from typing import Annotated

import orjson
from pydantic import BaseModel, Field

from boundedrun.api import units
from boundedrun.api.children import MAX_GOAL, MAX_REQUESTS, MAX_VALUE, Children, ChildRequest
from boundedrun.api.fields import Dollars, Name, Tokens, from_text
from boundedrun.api.run import BoundedRun
from boundedrun.core.accounts.booking import MEASURES, SHOW
from boundedrun.core.budget import ledger, spend
from boundedrun.core.budget.amount import UNLIMITED, Amount

_NO_NUL = r"^[^\x00]*$"


class AskedBudget(BaseModel, extra="forbid", strict=True, allow_inf_nan=False):
    cost_usd: Dollars = Field(alias="costUSD")
    tokens: Annotated[Tokens, Field(ge=0)] | None = None
    calls: Annotated[int, Field(ge=0)] | None = None
    wall_time: Annotated[float, from_text(units.parse_duration), Field(ge=1)] | None = Field(
        None, alias="wallTime"
    )
    attempts: Annotated[int, Field(ge=1)] | None = None


class Asked(BaseModel, extra="forbid", strict=True):
    """The body of `POST /run/children`."""

    name: Name
    goal: Annotated[str, Field(max_length=MAX_GOAL)] = ""
    budget: AskedBudget
    env: dict[str, Annotated[str, Field(max_length=MAX_VALUE, pattern=_NO_NUL)]] = {}
    roles: list[Name] | None = None

    @property
    def digest(self) -> str:
        return hashlib.sha256(orjson.dumps(self.model_dump(), option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


class Refused(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def pending(parent: BoundedRun, name: str) -> ChildRequest | None:
    requests = parent.status.children.requests if parent.status.children else []
    return next((request for request in requests if request.name == name), None)


def check_same(asked: Asked, digest: str | None) -> None:
    """A parent that starts again asks again, and must find the children that it has already paid for."""
    if digest != asked.digest:
        raise Refused("ChildExists", f'a child named "{asked.name}" was asked for with other contents')


def add(parent: BoundedRun, asked: Asked, request_id: str) -> None:
    """Edits the parent's status."""
    policy = parent.spec.children
    if policy is None:
        raise Refused("ChildrenNotAllowed", "this run may have no children: spec.children is not set")
    if earlier := pending(parent, asked.name):
        check_same(asked, earlier.digest)
        return
    children = parent.status.children = parent.status.children or Children()
    if children.stopped:
        raise Refused("Stopped", "this run has been told to stop, and may start no children")
    if children.asked >= policy.max:
        raise Refused("TooManyChildren", f"spec.children.max allows {policy.max}, and all have been started")
    if len(children.requests) >= MAX_REQUESTS:
        raise Refused("Busy", f"{MAX_REQUESTS} children have yet to be made")
    children.requests.append(_checked(parent, asked, policy.env, request_id))
    children.asked += 1


def _checked(parent: BoundedRun, asked: Asked, variables: list[str], request_id: str) -> ChildRequest:
    roles = parent.spec.roles if asked.roles is None else list(dict.fromkeys(asked.roles))
    _check_among("role", roles, parent.spec.roles, "spec.roles")
    _check_among("variable", list(asked.env), variables, "spec.children.env")
    if parent.spec.agent and not asked.goal.strip():
        raise Refused("InvalidRequest", "a child of this run needs a goal, which is its agent's prompt")
    longest, attempts = spend.wall_limit(parent), parent.spec.budget.attempts
    request = ChildRequest(
        name=asked.name,
        id=request_id,
        digest=asked.digest,
        goal=asked.goal,
        budget=_amounts(parent, asked.budget).stored(),
        wall_seconds=asked.budget.wall_time or longest,
        attempts=asked.budget.attempts or attempts,
        roles=roles,
        env=asked.env,
    )
    _check_within("wallTime", request.wall_seconds, longest, units.show_duration)
    _check_within("attempts", request.attempts, attempts, str)
    return request


def _amounts(parent: BoundedRun, asked: AskedBudget) -> Amount:
    """Tokens and calls that are not given are the same share of the parent's as the money is."""
    stored, pico = parent.status.ledger, units.to_pico(asked.cost_usd)
    whole = Amount.of(stored.budget)
    left = whole.beyond(ledger.spent(stored).plus(Amount.of(stored.kept_back)))

    def share(field: str, given: int | None, of: int, most: int) -> int:
        if given is None and not pico and of:
            raise Refused("InvalidRequest", f"budget.{field} is needed when budget.costUSD is 0")
        return given if given is not None else min(max(of * pico // max(whole.pico, 1), 1), most)

    has_no_ceiling = whole.calls == UNLIMITED and asked.calls is None
    calls = UNLIMITED if has_no_ceiling else share("calls", asked.calls, whole.calls, left.calls)
    amounts = Amount(share("tokens", asked.tokens, whole.tokens, left.tokens), pico, calls)
    for measure, amount, most in zip(MEASURES, amounts, left, strict=True):
        if not (measure == "calls" and has_no_ceiling):
            _check_within(measure, amount, min(most, spend.MAXIMUMS[measure]), SHOW[measure])
    return amounts


def _check_within(field: str, amount: float, most: float, show: Callable[..., str]) -> None:
    if amount > most:
        raise Refused(
            "BudgetTooLarge", f"budget.{field} is more than the {show(most)} that this run has to give"
        )


def _check_among(noun: str, names: list[str], allowed: list[str], field: str) -> None:
    for extra in (name for name in names if name not in allowed):
        known = ", ".join(allowed) or "none"
        raise Refused("InvalidRequest", f"the {noun} {extra[:128]!r} is not in {field}, which has: {known}")
