"""Fits a batch to this machine, where each item works in a copy of the current folder."""

import os
import shutil
import sys
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from boundedrun.api.fields import Json
from boundedrun.api.run_spec import PRESET_WORKSPACE_SIZE, main_container
from boundedrun.cli.batches import copy_folder, editables
from boundedrun.cli.errors import Failure
from boundedrun.cli.local import runs as local_runs
from boundedrun.cli.local.ladders import LocalLadder
from boundedrun.cli.local.session import Folder
from boundedrun.cli.steering.new_run import Flags
from boundedrun.core.handoff.briefing import WORKSPACE_PATH

_MAX_FILES = 200_000


def item_run(flags: Flags, amounts: Mapping[str, int], ladder: LocalLadder, paths: list[Path]) -> Json:
    run = local_runs.from_flags(flags, amounts, ladder)
    spec, source = run["spec"], str(Path.cwd()).replace("$", "$$")
    spec["workspace"] = {"size": PRESET_WORKSPACE_SIZE}
    main_container(spec["template"])["workingDir"] = WORKSPACE_PATH
    _import_from_the_copy(main_container(spec["template"]), paths)
    command = [sys.executable, "-P", "-m", copy_folder.__name__, source]
    spec["template"]["spec"]["initContainers"] = [
        {"name": "copy-folder", "image": "local", "command": command}
    ]
    return run


def _import_from_the_copy(agent: Json, paths: list[Path]) -> None:
    """The exit check has the agent's variables. What the user gave with --env is kept."""
    source, env = Path.cwd(), {each["name"]: each for each in agent["env"]}
    shared = [path for path in paths if path.is_dir() and copy_folder.is_shared(path)]
    for name, value in editables.variables(source, shared, os.environ).items():
        if name not in env:
            agent["env"].append({"name": name, "value": value})
        elif name == "PYTHONPATH":
            env[name]["value"] = f"{value}{os.pathsep}{env[name]['value']}"


def paths_to_copy() -> list[Path]:
    source = Path.cwd()
    if Folder().root.is_relative_to(source):
        raise Failure(
            f"Each item gets a copy of {source}, and the copies are kept inside it. Use a project's folder."
        )
    try:
        paths = list(islice(copy_folder.entries(source), _MAX_FILES + 1))
    except OSError as error:
        raise _unreadable(source, error) from error
    if len(paths) > _MAX_FILES:
        raise Failure(
            f"Each item gets a copy of {source}, which has over {_MAX_FILES:,} files. Use a smaller folder."
        )
    return paths


def _unreadable(source: Path, error: OSError) -> Failure:
    return Failure(f"Each item gets a copy of {source}, which cannot be read: {error}.")


def check_room(paths: list[Path], copies: int) -> None:
    """Fails now, and not with a full disk in the middle of the night."""
    source, state = Path.cwd(), Folder().root
    try:
        copied = (path for path in paths if not copy_folder.is_git_object(path))
        size = sum(path.lstat().st_blocks * 512 for path in copied)
    except OSError as error:
        raise _unreadable(source, error) from error
    free = shutil.disk_usage(next(folder for folder in (state, *state.parents) if folder.exists())).free
    if size * copies > free:
        raise Failure(
            f"Each item gets a copy of {source}. {copies:,} copies take {size * copies / 1e9:,.1f} GB, and "
            f"{state} has {free / 1e9:,.1f} GB free. Use a smaller folder, or set $XDG_STATE_HOME."
        )
