"""Unpacks an archive of an agent's files. The agent chose every name and link in it, so none is trusted.

The standard library's extraction filters have had several escapes, each through a link. Here no link is ever
followed, and none is made that could lead out of the copy.
"""

import os
import shutil
import tarfile
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import IO

from boundedrun.cli.errors import Failure


@dataclass
class Copied:
    files: int = 0
    size: int = 0
    skipped: list[str] = field(default_factory=list)
    """Each entry that was left out, with the reason."""


def unpack(archive: IO[bytes], source: PurePosixPath, target: Path) -> Copied:
    """Writes the archive's entry `source` as `target`, and what is inside it inside `target`."""
    copied, written = Copied(), set[Path]()
    with tarfile.open(fileobj=archive, mode="r|") as entries:
        for entry in entries:
            parts = _inside(source, entry.name)
            place = target.joinpath(*parts)
            if why := _why_not(entry, len(parts)):
                copied.skipped.append(f"{PurePosixPath(entry.name)} {why}")
                continue
            for depth in range(len(parts) + entry.isdir()):
                _make_folder(target.joinpath(*parts[:depth]))
            if entry.isdir():
                continue
            original = target.joinpath(*_inside(source, entry.linkname)) if entry.islnk() else None
            if original and (original not in written or original == place):
                raise Failure(f"The archive links {entry.name} to a file that it does not hold.")
            place.unlink(missing_ok=True)  # Writing to it would write to whatever it is linked to.
            written.discard(place)
            if entry.issym():
                place.symlink_to(entry.linkname)
                continue
            _write(original.open("rb") if original else entries.extractfile(entry), place, entry)
            written.add(place)
            copied.files += 1
            copied.size += place.stat().st_size
    return copied


def _inside(source: PurePosixPath, name: str) -> tuple[str, ...]:
    entry = PurePosixPath(name)
    if entry.is_absolute() or ".." in entry.parts or not entry.is_relative_to(source):
        raise Failure(f"The archive holds {name}, which is outside what was asked for. The copy was stopped.")
    return entry.relative_to(source).parts


def _why_not(entry: tarfile.TarInfo, depth: int) -> str | None:
    if entry.issym():
        link = PurePosixPath(entry.linkname)
        ups = len(list(takewhile(lambda part: part == "..", link.parts)))
        # A `..` after a name could climb out through another link, so only leading ones are allowed.
        stays = not link.is_absolute() and ups < depth and ".." not in link.parts[ups:]
        return None if stays else f"is a link to {entry.linkname}, outside the copy"
    is_plain = entry.isdir() or entry.islnk() or (entry.isreg() and not entry.issparse())
    return None if is_plain else "is not a file, a folder or a link"


def _make_folder(folder: Path) -> None:
    if folder.is_symlink():
        raise Failure(f"{folder} is a link, and nothing is written through one. The copy was stopped.")
    folder.mkdir(exist_ok=True)


def _write(content: IO[bytes] | None, place: Path, entry: tarfile.TarInfo) -> None:
    assert content
    mode = 0o755 if entry.mode & 0o100 else 0o644
    if not entry.mode & 0o044:  # A file that was private stays so.
        mode &= 0o700
    with content, os.fdopen(os.open(place, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        shutil.copyfileobj(content, file)
