"""Makes a local item import its own copy of a project that is installed in editable mode.

Such an install names the user's folder, so the item's tests would otherwise miss what it has changed.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

_MAPPED = re.compile(r"'(\w+)'[:,] '(/[^']*)/\1(?:\.py|/__init__\.py)?'")
"""A module and its path, as setuptools and the library `editables` write them in an import hook."""


def variables(source: Path, shared: Iterable[Path], environ: Mapping[str, str]) -> dict[str, str]:
    """For an item's containers. `shared` has the folders that each copy links to."""
    prefixes = [*shared, *(Path(folder).parent for folder in os.get_exec_path(environ))]
    prefixes += [Path(environ["VIRTUAL_ENV"])] if environ.get("VIRTUAL_ENV") else []
    roots = (root for prefix in dict.fromkeys(prefixes) for root in _import_roots(prefix))
    inside = dict.fromkeys(root.relative_to(source) for root in roots if root.is_relative_to(source))
    paths = (f"$(BOUNDEDRUN_WORKSPACE)/{path}" for path in inside)
    found = {"PYTHONPATH": os.pathsep.join(paths)} if inside else {}
    # `uv run` would install the item's copy into the linked environment, for every item and for the user.
    return found | ({"UV_NO_SYNC": "1"} if source / ".venv" in prefixes else {})


def _import_roots(prefix: Path) -> Iterator[Path]:
    """The folders outside an environment that it imports from."""
    for packages in prefix.glob("lib/python*/*-packages"):
        named = [line for text in _texts(packages, "*.pth") for line in text.splitlines()]
        named += [match[2] for text in _texts(packages, "_*editable*.py") for match in _MAPPED.finditer(text)]
        roots = (Path(name.rstrip()).resolve() for name in named if name.startswith("/"))
        yield from (root for root in roots if not root.is_relative_to(packages.resolve()))


def _texts(folder: Path, pattern: str) -> Iterator[str]:
    files = (file for file in sorted(folder.glob(pattern)) if os.access(file, os.R_OK))
    return (file.read_text(errors="replace") for file in files)
