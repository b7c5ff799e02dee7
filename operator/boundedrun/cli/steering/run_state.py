"""What a run's state means for a person: whether it is over, and what to type next."""

from decimal import Decimal

from boundedrun.api import units
from boundedrun.api.reasons import NO_CALLS
from boundedrun.api.run import BoundedRun
from boundedrun.api.start import Limit
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.errors import Exit
from boundedrun.cli.options.amounts import FLAGS
from boundedrun.cli.views.escape import one_line
from boundedrun.core.budget import ledger, spend
from boundedrun.core.handoff import outlook, remedy

EXIT_CODES = {"Succeeded": Exit.OK, "Exhausted": Exit.EXHAUSTED, "Suspended": Exit.SUSPENDED}


def aside(run: BoundedRun) -> str:
    """The reason in brackets, unless it only repeats the phase."""
    status = run.status
    return "" if status.reason in ("", status.phase) else f" ({one_line(status.reason)})"


def why(run: BoundedRun) -> str:
    """The status's message, less the warning that is shown on a line of its own."""
    return run.status.message.replace(f"; {NO_CALLS}", "")


def is_paused(run: BoundedRun) -> bool:
    return bool(run.status.start and run.status.start.paused_until) and not run.spec.suspend


def has_ended(run: BoundedRun) -> bool:
    """Whether nothing but a person will change its phase."""
    if run.status.phase == "Succeeded":
        return True
    may_yet_pass = run.status.open_start and run.spec.verify is not None and not is_paused(run)
    return run.is_current and run.status.phase in EXIT_CODES and not may_yet_pass


def is_at_rest(run: BoundedRun) -> bool:
    """Whether the run has ended and its agent is gone too."""
    return has_ended(run) and not run.status.open_start


def ceilings_by_field(run: BoundedRun) -> dict[str, int]:
    """The limits in the spec, which the quota may not have admitted."""
    return {ceiling.field: ceiling.limit for ceiling in spend.declared_ceilings(run, 0)}


def field_of(run: BoundedRun, limit: Limit) -> str | None:
    """The field under `spec.budget` of the ceiling that was hit, if one was."""
    ceiling = spend.ceiling_for(run, limit.reason, 0)
    return ceiling and ceiling.field


def closing_notes(run: BoundedRun, cluster: Cluster, now: float) -> list[str]:
    """The warnings and advice that a command prints after it has waited for the run."""
    notes = [f"Warning: {NO_CALLS}" if run.status.no_calls else None, unconfirmed(run)]
    return [*(f"{line}." for line in notes if line), *advice(run, cluster, now)]


def advice(run: BoundedRun, cluster: Cluster, now: float) -> list[str]:
    """The lines that say how to get the run going again. There are none if nothing holds it."""
    found = remedy.find(run, now)
    if found is None:
        return []
    if not found.possible:
        return [one_line(f"It cannot go on: {found.first}.")]
    lines = [outlook.describe(run), f"First {found.first}." if found.first else None]
    if is_paused(run):
        lines.append(f"To end the pause:  {cluster.command('stop', run.metadata.name)}")
    return [one_line(line) for line in (*lines, f"To go on:  {next_command(run, found, cluster)}") if line]


def next_command(run: BoundedRun, found: remedy.Remedy, cluster: Cluster) -> str:
    limits, words = ceilings_by_field(run), []
    for field, limit in found.budget.items():
        words += [FLAGS[field], typed(field, limit - limits[field])]
    for name, role in found.aliases.items():
        words += ["--alias", f"{name}={role}"]
    if run.spec.exit and run.spec.suspend:  # This is how `wrap` leaves a run when its command is gone.
        return f"{cluster.command('wrap', run.metadata.name, '--resume', *words)} -- COMMAND"
    return cluster.command(next_verb(run, found), run.metadata.name, *words)


def next_verb(run: BoundedRun, found: remedy.Remedy) -> str:
    return "extend" if found.budget and not (found.resumes or run.spec.suspend) else "resume"


def unconfirmed(run: BoundedRun) -> str | None:
    """How much of the spend the provider never reported."""
    amounts = run.status.ledger.unconfirmed
    if amounts is None or not (amounts.pico_usd or amounts.tokens):
        return None
    confirmed = max(ledger.spent(run.status.ledger).pico - amounts.pico_usd, 0)
    return (
        f"{units.show_usd(confirmed)} of the spend is confirmed, and {units.show_usd(amounts.pico_usd)} "
        f"({units.show_tokens(amounts.tokens)} tokens) is unconfirmed: a worst case for calls whose usage "
        "was lost, so the provider's bill may be lower"
    )


def typed(field: str, amount: int) -> str:
    """The amount as its flag takes it. Python would print a small number of dollars as 1e-05."""
    if field == "costUSD":
        return f"{Decimal(amount).scaleb(-12).normalize():f}"
    return str(units.written(field, amount))
