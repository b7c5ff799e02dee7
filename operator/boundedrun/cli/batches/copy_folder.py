"""Gives a local item its own copy of the user's folder. It runs as the item's init container."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

OURS = ".boundedrun"
"""In the user's folder, this holds a link to each item's copy."""
_NPMS_INVENTORY = ".package-lock.json"
"""With it, npm would take a link for a package of the item's own, and change what is inside."""


def is_shared(folder: Path) -> bool:
    """Installed packages are large and hold their own path, so they are linked to and not copied."""
    return folder.name == "node_modules" or (folder / "pyvenv.cfg").exists()


def entries(source: Path) -> Iterator[Path]:
    """What the copy has, each folder before its contents."""
    for path in source.iterdir():
        is_folder = path.is_dir() and not path.is_symlink()
        if is_folder and is_shared(path):
            yield path
        elif is_folder and not _is_left_out(path):
            yield path
            yield from entries(path)
        # A file called .git points to a repository elsewhere, whose index all the copies would then share.
        elif path.is_symlink() or (path.is_file() and not (path.name == ".git" and _leads_outside(path))):
            yield path


def _leads_outside(pointer: Path) -> bool:
    return not pointer.read_text(errors="replace").startswith("gitdir: ..")


def is_git_object(path: Path) -> bool:
    """These never change, so a hard link is as good as a copy."""
    return "/.git/objects/" in path.as_posix()


def copy(source: Path, target: Path) -> None:
    for path in entries(source):
        made = target / path.relative_to(source)
        if made.is_symlink() or made.is_file():  # An earlier start was stopped in the middle of its copy.
            made.unlink()
        if path.is_symlink():
            made.symlink_to(_within(target, path.readlink(), source))
        elif path.is_dir() and is_shared(path):
            _share(path, made, source.resolve(), target)
        elif path.is_dir():
            made.mkdir(exist_ok=True)
        elif is_git_object(path) and path.stat().st_dev == target.stat().st_dev and os.access(path, os.R_OK):
            made.hardlink_to(path)
        else:
            shutil.copy2(path, made)


def _share(path: Path, made: Path, source: Path, target: Path) -> None:
    """Links to each installed package, except that a workspace's own packages lead to the item's copy.

    The folders that list packages are the item's own, or npm would write through a link into the user's.
    """
    if made.is_symlink():  # An earlier start was stopped in the middle of its copy.
        made.unlink()
    if _is_own_package(path, source):
        made.symlink_to(target / path.resolve().relative_to(source))
    elif path.is_dir() and (path.name in ("node_modules", ".bin") or path.name.startswith("@")):
        made.mkdir(exist_ok=True)
        for each in path.iterdir():
            if each.name != _NPMS_INVENTORY:
                _share(each, made / each.name, source, target)
    elif path.is_file() and not path.is_symlink():
        shutil.copy2(path, made)
    else:
        made.symlink_to(path)


def _is_own_package(path: Path, source: Path) -> bool:
    real = path.resolve()
    if not real.is_relative_to(source) or "node_modules" not in path.parts:
        return False
    inside = real.relative_to(source)
    folders = (source / each for each in (inside, *inside.parents[:-1]))
    return not any(is_shared(folder) or _is_left_out(folder) for folder in folders)


def _is_left_out(folder: Path) -> bool:
    return folder.name == OURS or (folder / "CACHEDIR.TAG").exists()


def _within(target: Path, link: Path, source: Path) -> Path:
    return target / link.relative_to(source) if link.is_relative_to(source) else link


def main(source: Path) -> None:
    target = Path(os.environ["BOUNDEDRUN_WORKSPACE"])
    if (done := target / OURS / "copied").exists():  # A later start keeps the earlier one's work.
        return
    copy(source, target)
    link = source / OURS / os.environ["BOUNDEDRUN_BATCH"] / os.environ["BOUNDEDRUN_ITEM"]
    for folder, ignore in (
        (link.parent, source / OURS / ".gitignore"),
        (done.parent, done.with_name(".gitignore")),
    ):
        folder.mkdir(parents=True, exist_ok=True)
        ignore.write_text("*\n")
    if not link.exists():  # An item's children run this too, and must leave their parent's link alone.
        link.unlink(missing_ok=True)
        link.symlink_to(target)
    done.touch()


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except OSError as error:
        sys.exit(f"Cannot copy {sys.argv[1]} for this item: {error}")
