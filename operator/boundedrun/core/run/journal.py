"""What a replica has seen of a run since its last write, and how that joins the bounded record in status."""

from dataclasses import dataclass, field

from boundedrun.api.ledger import MAX_MODELS, MAX_NOTES, MAX_RUNG_CHANGES, ModelUse, Provenance, RungChange
from boundedrun.api.run import MAX_EVIDENCE, BoundedRun, Evidence, RunStatus
from boundedrun.core.budget import ledger
from boundedrun.core.budget.amount import NOTHING, Amount
from boundedrun.core.run.spending import SpendingNotes
from boundedrun.core.start import last_calls

_OTHERS = ("(others)",) * 3

Who = tuple[str, str, str]
"""A role, a provider and a model."""


@dataclass(slots=True)
class ModelTotals:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    pico_usd: int = 0
    cached_input_tokens: int = 0
    saved_pico_usd: int = 0
    translated_calls: int = 0


@dataclass(slots=True)
class Journal:
    totals: dict[Who, ModelTotals] = field(default_factory=dict)
    rung_changes: list[RungChange] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    spending: SpendingNotes = field(default_factory=SpendingNotes)
    unconfirmed: Amount = NOTHING
    lower_rung_calls: int = 0
    cached_calls: int = 0
    refused_calls: int = 0
    last_error: str | None = None
    served_at: dict[tuple[int, str], float] = field(default_factory=dict)
    """When a call was last served, by the number of its start and its role."""

    def __bool__(self) -> bool:
        return self != Journal()

    def charge(self, who: Who, charge: Amount, output_tokens: int, *, translated: bool) -> ModelTotals:
        tally = self.totals.get(who) or self.totals.setdefault(who, ModelTotals())
        tally.calls += charge.calls
        tally.input_tokens += charge.tokens - output_tokens
        tally.output_tokens += output_tokens
        tally.pico_usd += charge.pico
        tally.translated_calls += translated
        return tally

    @property
    def has_news(self) -> bool:
        """Whether it holds more than the spend of calls that went well."""
        has_trouble = self.evidence or self.last_error or self.refused_calls or any(self.unconfirmed)
        return bool(has_trouble or self.rung_changes)

    def add_to(self, run: BoundedRun) -> None:
        status, record = run.status, run.status.provenance
        for who, tally in self.totals.items():
            use = _entry(record, who)
            for name in ModelTotals.__dataclass_fields__:
                setattr(use, name, getattr(use, name) + getattr(tally, name))
        record.rung_changes = (record.rung_changes + self.rung_changes)[-MAX_RUNG_CHANGES:]
        record.dropped_fields = latest_names(record.dropped_fields, self.dropped)
        record.tools = latest_names(record.tools, self.tools)
        self.spending.add_to(record)
        record.lower_rung_calls += self.lower_rung_calls
        record.cached_calls += self.cached_calls
        record.refused_calls += self.refused_calls
        record.last_error = self.last_error or record.last_error
        for (number, role), at in self.served_at.items():
            if status.start and status.start.number == number and status.start.outcome is None:
                last_calls.note_served(status.start, run.spec, role, at)
        add_evidence(status, *self.evidence)
        ledger.mark_unconfirmed(status.ledger, self.unconfirmed)


def add_evidence(status: RunStatus, *evidence: Evidence) -> None:
    status.evidence = [*status.evidence, *evidence][-MAX_EVIDENCE:]


def latest_names(old: list[str], new: list[str] | tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys([*old, *(name[:64] for name in new)]))[-MAX_NOTES:]


def _entry(record: Provenance, who: Who) -> ModelUse:
    entries = {(use.role, use.provider, use.model): use for use in record.models}
    if who not in entries and len(entries) >= MAX_MODELS - 1:
        who = _OTHERS
    if who not in entries:
        entries[who] = ModelUse(role=who[0], provider=who[1], model=who[2])
        record.models.append(entries[who])
    return entries[who]
