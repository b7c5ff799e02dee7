"""What the model should be told now: how much of the budget is left, and the items of the inbox."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

from boundedrun.api.progress import MAX_NOTICES, Notice
from boundedrun.api.run import BoundedRun
from boundedrun.api.start import Limit, Start
from boundedrun.core.budget.spend import Ceiling
from boundedrun.core.run import checkpoints

WRAP_UP_PERCENT = 95
_PERCENTS = (WRAP_UP_PERCENT, 80, 50)
_NAMES = {"tokens": "tokens", "costUSD": "money", "wallTime": "time", "calls": "calls"}
_WRAP_UP = (
    "Begin nothing new. Save your work now, bring your to-do list up to date, "
    "and say what is done and what remains."
)
_INBOX_CHARACTERS_PER_CALL = 16_384
"""A full inbox would overflow the model's window at once. Over several turns, the agent can make room."""


class Place(NamedTuple):
    """The end of one request."""

    after: int
    anchor: str
    rank: int


def text_of(run: BoundedRun, notices: Iterable[Notice]) -> list[tuple[Notice, str]]:
    """Leaves out an item that has been taken out of the inbox."""
    texts = {item.id: item.text for item in run.spec.inbox}
    heading = "[boundedrun] The user has sent message {}. Act on it too, unless you already have:"
    return [
        (notice, f"{heading.format(notice.item)}\n{texts[notice.item]}" if notice.item else notice.text)
        for notice in notices
        if notice.item is None or notice.item in texts
    ]


def due(
    run: BoundedRun, start: Start, ceilings: list[Ceiling], carried: list[Notice], place: Place
) -> list[Notice]:
    """What to add to a request that already holds `carried`. `ceilings` is empty if notices are off.

    What only a lesser request was told, such as one for a title, is told again.
    """
    told = [
        notice
        for notice in run.status.notices
        if notice in carried or (notice.heard_in == start.number and notice.rank >= place.rank)
    ]
    last = next((notice for notice in reversed(told) if notice.item is None), None)
    return [*_budget_notice(start, ceilings, last, place), *_inbox_notices(run, start, told, place)]


def record(run: BoundedRun, start: Start, ceilings: list[Ceiling], new: list[Notice], now: float) -> None:
    """Call this before the request is sent, so that a replica which dies cannot take any of it along."""
    notices = [notice for notice, _ in text_of(run, run.status.notices)]
    if budget := next((notice for notice in new if notice.item is None), None):
        # No answer has followed this place yet, so an older notice there can still be taken back.
        notices = [each for each in notices if each.item or each.anchor != budget.anchor]
        if budget.percent == WRAP_UP_PERCENT:
            start.wrap_up = _wrap_up(_fullest(ceilings), now)
        elif _is_raised(start, ceilings):
            start.wrap_up = None
    for notice in new:  # An item that an earlier start heard is told again only if that conversation is lost.
        notices = [each for each in notices if not _is_superseded(each, notice, start)]
    while len(notices) + len(new) > MAX_NOTICES:
        notices.remove(min(notices, key=lambda notice: (notice.heard_in or 0, notice.item is not None)))
    run.status.notices = notices + new


def key_of(notice: Notice) -> tuple[str, str | None, str]:
    return notice.anchor, notice.item, notice.text


def note_heard(run: BoundedRun, start: int, heard: list[Notice]) -> None:
    keys = set(map(key_of, heard))
    for notice in run.status.notices:
        if key_of(notice) in keys:
            notice.heard_in = max(notice.heard_in or 0, start)


def percent_passed(ceilings: list[Ceiling]) -> int:
    used = max((ceiling.spent * 100 // ceiling.limit for ceiling in ceilings), default=0)
    return next((percent for percent in _PERCENTS if used >= percent), 0)


def _budget_notice(start: Start, ceilings: list[Ceiling], last: Notice | None, place: Place) -> list[Notice]:
    percent = percent_passed(ceilings)
    if not ceilings or not (percent or last or start.wrap_up):
        return []
    budget = f"{zlib.crc32(repr([ceiling.limit for ceiling in ceilings]).encode()):08x}"
    # Replicas learn of each other's spend late, so a lower share counts only under a different budget.
    is_raised = _is_raised(start, ceilings) or bool(last and last.budget != budget and percent < last.percent)
    must_wrap_up = percent == WRAP_UP_PERCENT and start.wrap_up is None
    if not (is_raised or must_wrap_up or percent > (last.percent if last else 0)):
        return []
    text = _budget_text(_fullest(ceilings), percent, is_raised=is_raised)
    return [Notice(**place._asdict(), text=text, percent=percent, budget=budget)]


def _budget_text(ceiling: Ceiling, percent: int, *, is_raised: bool) -> str:
    left, name = ceiling.show(max(ceiling.limit - ceiling.spent, 0)), _NAMES[ceiling.field]
    news, advice = f"has used {percent}% of its budget", "Carry on, and do what matters most first."
    if percent == WRAP_UP_PERCENT:
        advice = _WRAP_UP
    elif is_raised:
        news, advice = "has been given a larger budget", "Do not wrap up: carry on with the task."
    figures = f"Left of its {name}: {left} of {ceiling.show(ceiling.limit)}."
    return f"[boundedrun] This run {news}. {figures} {advice}"


def _inbox_notices(run: BoundedRun, start: Start, told: list[Notice], place: Place) -> list[Notice]:
    if not run.spec.inbox or run.status.has_checkpoint_of(start):
        return []
    given, room = {*run.status.delivered, *(notice.item for notice in told)}, _INBOX_CHARACTERS_PER_CALL
    notices = []
    for item in checkpoints.open_items(run):
        if item.id not in given:
            if (room := room - len(item.text)) < 0:
                break
            notices.append(Notice(**place._asdict(), item=item.id))
    return notices


def _is_superseded(old: Notice, new: Notice, start: Start) -> bool:
    is_earlier = old.heard_in is not None and old.heard_in < start.number
    return new.item is not None and old.item == new.item and is_earlier and old.rank <= new.rank


def _fullest(ceilings: list[Ceiling]) -> Ceiling:
    return max(ceilings, key=lambda ceiling: ceiling.spent / ceiling.limit)


def _wrap_up(ceiling: Ceiling, now: float) -> Limit:
    message = (
        f"budget.{ceiling.field} had passed {WRAP_UP_PERCENT}% ({ceiling}), so the agent was asked to wrap up"
    )
    return Limit(reason=ceiling.reason, message=message, at=now, ceiling=ceiling.limit)


def _is_raised(start: Start, ceilings: list[Ceiling]) -> bool:
    """Whether the ceiling that made us ask the agent to wrap up has since been raised, or removed."""
    asked = start.wrap_up
    return asked is not None and not any(
        ceiling.reason == asked.reason and ceiling.limit <= (asked.ceiling or 0) for ceiling in ceilings
    )
