"""Calls, reports and transcripts, as text. Tables are padded by hand: rich takes a second for 5,000 rows."""

import csv
import io
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime
from functools import partial

import click

from boundedrun.api import units
from boundedrun.api.units import clip
from boundedrun.cli.client.transport import Json
from boundedrun.cli.views.escape import escape, one_line

_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")
_ROLE_COLOURS = {"user": "cyan", "assistant": "green", "tool": "yellow"}
_FOLDED_ROLES = ("tools", "system", "reasoning", "tool")
_FOLDED_LINES, _FOLDED_LENGTH = 12, 1500


def calls_table(calls: list[Json]) -> str:
    header = ["TIME", "START", "MODEL", "OUTCOME", "INPUT", "CACHED", "OUTPUT", "COST", "SECONDS", "NOTES"]
    return table([header, *map(_call_row, calls)], right={1, 4, 5, 6, 7, 8})


def report_table(rows: list[Json], keys: Sequence[str]) -> str:
    figures = {"CALLS": "calls", "TOKENS": "tokens", "COST": "costUSD"}
    figures |= {"UNCONFIRMED": "unconfirmedUSD", "CACHE SAVED": "savedUSD"}
    if any(row["unrecordedUSD"] for row in rows):
        figures["UNRECORDED"] = "unrecordedUSD"
    lines = [[key.removeprefix("label:").upper() for key in keys] + list(figures)]
    lines += [
        [row[key] or "-" for key in keys] + [_figure(n, row[n]) for n in figures.values()] for row in rows
    ]
    if len(rows) > 1:
        sums = [_figure(name, sum(row[name] for row in rows)) for name in figures.values()]
        lines.append(["total", *[""] * (len(keys) - 1), *sums])
    return table(lines, right=range(len(keys), len(lines[0])))


def as_csv(rows: list[Json], columns: Sequence[str], clean: Callable[[str], str] = one_line) -> str:
    text, cell = io.StringIO(), partial(_cell, clean=clean)
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([map(cell, columns), *([cell(row[name]) for name in columns] for row in rows)])
    return text.getvalue()


def gap_note(gap: Json) -> str | None:
    if not any(gap.values()):
        return None
    calls, tokens = units.count(gap["calls"], "call"), units.count(gap["tokens"], "token")
    amounts = f"{calls}, {tokens} and {_usd(gap['costUSD'])}"
    return f"The ledger has {amounts} more than is recorded: records were lost, or are still on their way."


def exchange_lines(exchange: Json, *, is_full: bool) -> Iterator[str]:
    if exchange["missed"]:
        yield click.style(f"[{exchange['missed']:,} prompts or answers were not recorded]\n", fg="red")
    if exchange["outcome"] == "TranscriptFull":
        return
    facts = [f"call {exchange['number']}", f"start {exchange['start']}", _time(exchange["at"])]
    facts += filter(None, [exchange["model"] or exchange["role"]])
    facts += [] if exchange["outcome"] == "Answered" else [exchange["outcome"] or "no answer yet"]
    yield click.style(f"--- {one_line(', '.join(facts))}", dim=True)
    for message in (*exchange["messages"], *exchange["answer"]):
        role = message["role"]
        yield click.style(f"{one_line(role)}:", fg=_ROLE_COLOURS.get(role), bold=True)
        text = message["text"] if is_full or role not in _FOLDED_ROLES else _folded(message["text"])
        calls = [f"calls {call['name']}({call['arguments']})" for call in message["calls"]]
        for part in filter(None, [text, *(calls if is_full else map(_folded, calls))]):
            # Indented, an agent's text cannot pass for one of our headings.
            yield from (f"  {line}".rstrip() for line in escape(part).split("\n"))
    yield ""


def _folded(text: str) -> str:
    shown = "\n".join(text[:_FOLDED_LENGTH].split("\n")[:_FOLDED_LINES])
    return (
        text
        if len(text) - len(shown) < 80
        else f"{shown}\n[{len(text) - len(shown):,} more characters: use --full]"
    )


def _call_row(call: Json) -> list[str]:
    flags = {
        f"{call['times']:,} times": call["times"] > 1,
        "unconfirmed": not call["confirmed"],
        "cache miss": call["missedCache"],
        "repeat": call["repeat"],
        clip(f"after {', '.join(dict.fromkeys(call['tools']))}", 60): call["tools"],
    }
    tokens = [f"{call[name]:,}" for name in ("inputTokens", "cachedTokens", "outputTokens")]
    served = [
        f"{call['provider']}/{call['model']}".rstrip("/"),
        call["outcome"],
        *tokens,
        _usd(call["costUSD"]),
    ]
    cells = ["(refused)", call["outcome"], "", "", "", ""] if call["refused"] else served
    notes = "; ".join(note for note, holds in flags.items() if holds)
    return [_time(call["at"]), str(call["start"]), *cells, f"{call['seconds']:.2f}", notes]


def table(rows: list[list[str]], right: Collection[int]) -> str:
    rows = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust if index in right else str.ljust for index in range(len(widths))]
    lines = (
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True))
        for row in rows
    )
    return "\n".join(map(str.rstrip, lines))


def _figure(name: str, value: float) -> str:
    return _usd(value) if name.endswith("USD") else f"{value:,}"


def _usd(usd: float) -> str:
    return units.show_usd(units.to_pico(usd))


def _time(text: str) -> str:
    return datetime.fromisoformat(text).astimezone().strftime("%Y-%m-%d %H:%M:%S")


def _cell(value: object, clean: Callable[[str], str]) -> object:
    """A spreadsheet would run text that begins like a formula."""
    if isinstance(value, float):
        return f"{value:.12f}".rstrip("0").rstrip(".")
    if isinstance(value, list):
        value = " ".join(value)
    if not isinstance(value, str):
        return value
    return clean(f"'{value}" if value.lstrip().startswith(_FORMULA_MARKS) else value)
