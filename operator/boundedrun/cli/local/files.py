"""What `-f` gives a local run: its ladder, and perhaps its manifest and the ConfigMaps that go with that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from boundedrun.api.fields import Json
from boundedrun.cli.errors import Failure, Misuse
from boundedrun.cli.files import manifests
from boundedrun.cli.files.manifests import Manifest
from boundedrun.cli.local.ladders import LocalLadder

NEEDS_A_LADDER = "--local needs a ladder: -f FILE. `boundedrun ladder import` makes one."


@dataclass(frozen=True)
class LocalFiles:
    ladder: LocalLadder
    run: Json | None
    companions: list[Json]
    """The ConfigMaps and Secrets that the run's template names."""


def read(paths: Sequence[str], keys: dict[str, str], ladder_name: str | None) -> LocalFiles:
    found = [manifest for path in dict.fromkeys(paths) for manifest in manifests.read(path)]
    runs, ladders = _of_kind(found, "BoundedRun"), _of_kind(found, "FleetLadder")
    for manifest in runs:
        if problems := manifests.problems(manifest.value):
            raise Failure(manifest.report(problems[0])["text"])
    if len(runs) > 1:
        raise Misuse(
            f"The files hold {len(runs)} runs, and `run` follows one. `boundedrun dev -f` takes many."
        )
    run = runs[0].value if runs else None
    # If there is no ladder, reading a file for one says what is there instead.
    holders = {each.document.path for each in ladders} or set(paths) - {each.document.path for each in runs}
    if len(holders) != 1:
        raise Misuse("Give one file with a ladder." if holders else NEEDS_A_LADDER)
    if run and len(ladders) > 1:
        ladder_name = ladder_name or run["spec"].get("ladder")
    named = set(_texts(run["spec"].get("template"))) if run else set()
    others = (each.value for each in _of_kind(found, "ConfigMap", "Secret"))
    companions = [each for each in others if (each.get("metadata") or {}).get("name") in named]
    return LocalFiles(LocalLadder.read(holders.pop(), keys, ladder_name), run, companions)


def _of_kind(found: list[Manifest], *kinds: str) -> list[Manifest]:
    return [each for each in found if isinstance(each.value, dict) and each.value.get("kind") in kinds]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
