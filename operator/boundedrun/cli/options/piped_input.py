"""What is piped into `run`. A local run keeps it in a file, so that every start reads all of it."""

import fcntl
import os
import secrets
import select
import stat
import sys
import termios
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from boundedrun.api.run import BoundedRun
from boundedrun.cli.errors import Misuse
from boundedrun.cli.views.output import note
from boundedrun.dev.kubelet.stdin import ANNOTATION, unfinished_mark

MAX_BYTES = 256 * 2**20
_STDIN = 0


def is_piped() -> bool:
    """False for a terminal, and for /dev/null."""
    return sys.__stdin__ is not None and not stat.S_ISCHR(os.fstat(_STDIN).st_mode)


def refuse_for_a_cluster(*, follows: bool) -> None:
    _refuse("an agent on a cluster", "--goal or --env, use --local", follows=follows)


def refuse_for_a_preset() -> None:
    _refuse("the agent of a preset", "--goal", follows=True)


def _refuse(whom: str, instead: str, *, follows: bool) -> None:
    """Reads none of it, since it may belong to the script or the loop that this command is in."""
    if not is_piped():
        return
    is_ready = bool(select.select([_STDIN], [], [], 0)[0])
    if is_ready and not _bytes_waiting():
        return
    text = f"does not reach {whom}. Pass it with {instead}, or add </dev/null if it is not for the agent."
    if is_ready and follows:
        raise Misuse(f"Standard input {text}")
    note(f"Warning: standard input {text}")


def _bytes_waiting() -> int:
    return int.from_bytes(fcntl.ioctl(_STDIN, termios.FIONREAD, bytes(4)), sys.byteorder)


def new_file(folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    file = folder / secrets.token_hex(8)
    unfinished_mark(file).touch()
    file.touch(mode=0o600)
    return file


def keep(file: Path, give_up: Callable[[], object]) -> None:
    """Copies on a thread, because a pipe may stay open for longer than the agent needs it."""

    def copy() -> None:
        try:
            with file.open("ab") as kept:
                while select.select([_STDIN], [], []) and (piece := os.read(_STDIN, 2**20)):
                    if kept.tell() + len(piece) > MAX_BYTES:
                        raise OSError(f"it is over {MAX_BYTES >> 20} MiB, so have the agent read a file")
                    kept.write(piece)
                    kept.flush()
            unfinished_mark(file).unlink(missing_ok=True)
        except OSError as error:
            note(f"Stopping the run, as its standard input cannot be kept: {error}.")
            give_up()

    threading.Thread(target=copy, daemon=True).start()


def end_if_cut_short(run: BoundedRun) -> None:
    """Ends the input at a resume. Nothing reads the pipe any more, so a new start would wait for ever."""
    if (file := _file_of(run)) and unfinished_mark(file).exists():
        if size := file.stat().st_size:
            note(f"Warning: the run's standard input had not ended. It gets only the first {size:,} bytes.")
        unfinished_mark(file).unlink()


def forget_unused(folder: Path, runs: Iterable[BoundedRun]) -> None:
    files = [file for run in runs if run.status.phase != "Succeeded" and (file := _file_of(run))]
    for unused in set(folder.glob("*")) - {*files, *map(unfinished_mark, files)}:
        unused.unlink()


def _file_of(run: BoundedRun) -> Path | None:
    name = run.spec.template.get("metadata", {}).get("annotations", {}).get(ANNOTATION)
    return Path(name) if name else None
