"""Replays a file, counts the results, and writes them out."""

import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from boundedrun.providers.call import Hints
from replay import loops, recordings, tight
from replay.checks import Check, Ratios, Replay, Verdict
from replay.exceptions import cause_of
from replay.recordings import Recording


@dataclass
class Figures:
    recordings: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    passed: Counter[Check] = field(default_factory=Counter)
    skipped: Counter[tuple[Check, str]] = field(default_factory=Counter)
    excepted: Counter[tuple[Check, str]] = field(default_factory=Counter)
    faults: list[tuple[Check, str]] = field(default_factory=list)
    bound_ratios: list[Ratios] = field(default_factory=list)
    conversations: list[loops.Followed] = field(default_factory=list)

    def __add__(self, other: "Figures") -> "Figures":
        return Figures(**{name: value + vars(other)[name] for name, value in vars(self).items()})

    def add(self, recording: Recording, hints: Hints, count: Recording | None = None) -> None:
        self.recordings += 1
        is_legacy = any(each.get("object") == "text_completion" for each in recording.documents[:1])
        if recording.method != "POST" or recording.protocol is None or is_legacy:
            self.left_out["not a call in a protocol that the gateway speaks"] += 1
            return
        if not recording.body and recording.status < 300:
            self.left_out["the answer was not recorded as text"] += 1
            return
        replay = Replay(recording, recording.protocol, hints, count)
        for finding in replay.findings():
            if finding.verdict is Verdict.PASSED:
                self.passed[finding.check] += 1
            elif finding.verdict is Verdict.SKIPPED:
                self.skipped[finding.check, finding.detail] += 1
            elif cause := cause_of(replay, finding):
                self.excepted[finding.check, cause] += 1
            else:
                where = f"{recording.host} {recording.model} {recording.source}"
                self.faults.append((finding.check, f"{finding.detail} [{where}]"))
        if replay.bound_ratios:
            self.bound_ratios.append(replay.bound_ratios)

    def add_conversation(self, turns: list[Recording]) -> None:
        if (followed := loops.follow(turns)).calls < 2:
            return
        self.conversations.append(followed)
        if followed.stop:
            self.faults.append((Check.LOOP, f"{followed.stop} [{turns[0].conversation}]"))
        else:
            self.passed[Check.LOOP] += 1

    def table(self, title: str) -> Iterator[str]:
        yield f"{title}: {self.recordings} recordings, {self.recordings - self.left_out.total()} replayed"
        yield f"  {'':20}{'passed':>8}{'faults':>8}{'exceptions':>12}{'skipped':>9}"
        faults = Counter(self.faults)
        for check in Check:
            bad, excepted, skipped = (
                sum(count for (each, _), count in counter.items() if each is check)
                for counter in (faults, self.excepted, self.skipped)
            )
            yield f"  {check:20}{self.passed[check]:8}{bad:8}{excepted:12}{skipped:9}"
        for kind, group in groupby(sorted(self.bound_ratios), key=lambda ratios: ratios.kind):
            _, cheap, tightened = zip(*group, strict=True)
            medians = f"{statistics.median(cheap):.1f} cheap and {statistics.median(tightened):.1f} tight"
            yield f"  With {kind} ({len(cheap)} calls), the median bound over the input is {medians}."
        if conversations := self.conversations:
            longest = max(each.calls for each in conversations)
            stuck = max(each.with_nothing_new for each in conversations)
            yield f"  The longest conversation has {longest} calls. At most {stuck} in a row had nothing new."

    def details(self) -> Iterator[str]:
        sections = {
            "Not replayed": [f"{count:5}  {why}" for why, count in self.left_out.items()],
            "Skipped": _counted(self.skipped),
            "Exceptions": _counted(self.excepted),
            "Faults": [f"{check}: {text}" for check, text in sorted(self.faults, key=lambda fault: fault[0])],
        }
        for title, lines in sections.items():
            if lines:
                yield f"\n{title}"
                yield from (f"  {_inert(line)}" for line in lines)


def figures_of(path: Path) -> Figures:
    figures = Figures()
    for _, conversation in groupby(recordings.read(path), key=lambda each: each.conversation):
        hints, count, turns = Hints(), None, list(conversation)
        figures.add_conversation(turns)
        for recording in turns:
            try:
                figures.add(recording, hints, count)
                count = recording if tight.is_count(recording) else None
            except Exception as error:
                error.add_note(f"while replaying {recording.source!r} of {path}")
                raise
    return figures


def _counted(counter: Counter[tuple[Check, str]]) -> list[str]:
    return [f"{count:5}  {check}: {why}" for (check, why), count in sorted(counter.items())]


def _inert(text: str) -> str:
    """Recordings are other people's text, which must not steer the terminal."""
    return "".join(char if char.isprintable() else "?" for char in text)
