"""The one way to set a condition."""

from boundedrun.api.fields import Condition


def find(conditions: list[Condition], type_: str) -> Condition | None:
    return next((condition for condition in conditions if condition.type == type_), None)


def set_condition(
    conditions: list[Condition],
    type_: str,
    holds: bool,
    reason: str,
    message: str,
    generation: int,
    now: float,
) -> None:
    """The timestamp moves only when the status flips."""
    old = find(conditions, type_)
    new = Condition(
        type=type_,
        status="True" if holds else "False",
        reason=reason,
        message=message,
        last_transition_time=now,
        observed_generation=generation,
    )
    if old is None:
        conditions.append(new)
        return
    if old.status == new.status:
        new.last_transition_time = old.last_transition_time
    conditions[conditions.index(old)] = new


def set_for_phase(
    conditions: list[Condition], phase: str, reason: str, message: str, generation: int, now: float
) -> None:
    """Sets the conditions that follow from the phase alone, which are the same for a run and a batch."""
    is_exhausted = phase == "Exhausted"
    for type_, holds, text in (
        ("Ready", phase == "Succeeded", message),
        ("Succeeded", phase == "Succeeded", ""),
        ("Exhausted", is_exhausted, message if is_exhausted else ""),
        ("Stalled", is_exhausted, message if is_exhausted else ""),
        ("Reconciling", phase in ("Pending", "Running"), ""),
    ):
        set_condition(conditions, type_, holds, reason, text, generation, now)
