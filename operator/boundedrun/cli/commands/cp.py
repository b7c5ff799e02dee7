"""`boundedrun cp`: files out of a workspace, in any phase."""

import io
import re
import tarfile
from pathlib import Path, PurePosixPath

import click
from rich.filesize import decimal

from boundedrun.api import units
from boundedrun.cli.client import runs
from boundedrun.cli.client.cluster import Cluster, cluster_options
from boundedrun.cli.client.pod_exec import RemoteCommand
from boundedrun.cli.errors import Failure, Misuse
from boundedrun.cli.interruption import cleaning_up_on_signals
from boundedrun.cli.views.escape import one_line
from boundedrun.cli.views.output import note
from boundedrun.cli.workspace import reader_pod
from boundedrun.cli.workspace.unpack import Copied, unpack
from boundedrun.core.handoff.briefing import WORKSPACE_PATH

# What tar says of files that a running agent is working on. It has copied all the others.
_STILL_AT_WORK = re.compile("changed as we read it|removed before we read it|shrank by|socket ignored")
_SKIPS_SHOWN = 10


@click.command("cp")
@click.argument("source", metavar="NAME:PATH")
@click.argument("dest", type=click.Path(path_type=Path))
@click.option("--image", metavar="IMAGE", help="One with `sleep` and `tar`. Default: the agent's.")
@click.option(
    "--timeout",
    type=units.parse_duration,
    default="5m",
    metavar="DURATION",
    help="How long the pod that reads the files may take to start. Default: 5m.",
)
@cluster_options
def command(cluster: Cluster, source: str, dest: Path, image: str | None, timeout: float) -> None:
    """Copy a file or a folder out of a run's workspace. `NAME:.` is all of it.

    If DEST is a folder, the copy goes inside it. Nothing is written outside DEST, and a link that leads
    out of the copy is left out.
    """
    name, wanted = _parse(source)
    target = _target(dest, wanted)
    run = runs.get(cluster, name)
    tar = ["tar", "-cf", "-", "-C", WORKSPACE_PATH, f"./{wanted}"]
    with (
        cleaning_up_on_signals(),
        reader_pod.running(cluster, run, image, timeout) as pod,
        RemoteCommand(cluster, pod, reader_pod.CONTAINER, tar) as archive,
    ):
        copied = _receive(archive, wanted, target)
    for line in copied.skipped[:_SKIPS_SHOWN]:
        note(f"Left out: {line}.")
    if len(copied.skipped) > _SKIPS_SHOWN:
        note(f"{len(copied.skipped) - _SKIPS_SHOWN:,} more were left out.")
    if copied.skipped and not (copied.files or target.is_dir()):
        raise Failure("Nothing was copied.")
    click.echo(one_line(f"{units.count(copied.files, 'file')} ({decimal(copied.size)}) copied to {target}"))


def _parse(source: str) -> tuple[str, PurePosixPath]:
    name, colon, typed = source.partition(":")
    if not (name and colon):
        raise Misuse("Name the run and the path in its workspace, as in `boundedrun cp fix-tests:out .`.")
    wanted = PurePosixPath(WORKSPACE_PATH, typed)
    if ".." in wanted.parts or not wanted.is_relative_to(WORKSPACE_PATH):
        raise Misuse(f"{typed} is not inside {WORKSPACE_PATH}, which is all that outlasts the agent's pod.")
    return name.rpartition("/")[2], wanted.relative_to(WORKSPACE_PATH)


def _target(dest: Path, wanted: PurePosixPath) -> Path:
    """DEST is the user's own, so a link in it is followed. None below it is."""
    dest = dest.resolve()
    if not dest.parent.is_dir():
        raise Misuse(f"There is no folder {dest.parent} to copy into.")
    return dest / wanted.name if dest.is_dir() else dest


def _receive(archive: RemoteCommand, wanted: PurePosixPath, target: Path) -> Copied:
    output = io.BufferedReader(archive)  # It closes `archive` when it is dropped.
    try:
        copied = unpack(output, wanted, target)
    except (tarfile.TarError, ValueError) as error:
        _check_ending(archive, wanted)  # It explains an archive that is empty or cut short.
        raise Failure(f"The pod did not send a whole archive: {error}.") from error
    except OSError as error:
        raise Failure(f"Cannot write {error.filename or target}: {error.strerror}.") from error
    _check_ending(archive, wanted)
    return copied


def _check_ending(archive: RemoteCommand, wanted: PurePosixPath) -> None:
    status = archive.finish()
    if status.get("status") == "Success":
        return
    lines = archive.errors.decode(errors="replace").splitlines()
    if not lines:
        raise Failure(f"tar did not run: {status.get('message')}. {reader_pod.NEEDS_PROGRAMS}")
    serious = [line for line in lines if not _STILL_AT_WORK.search(line)]
    if not serious:
        note("The agent changed some files while they were copied. Stop the run for a consistent copy.")
    elif f"./{wanted}: " in serious[0] and "No such file" in serious[0]:
        raise Failure(f"The workspace has no {wanted}.")
    else:
        raise Failure(f"The copy is not whole: {'; '.join(serious[:3])}.")
