"""Finds or starts the local cluster, and keeps it up for as long as a command uses it.

Commands share one cluster, so it belongs to none of them: a daemon in a session of its own runs it, out of
reach of Ctrl-C. Each command holds a shared lock, which the system releases however the command ends.
"""

import asyncio
import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from boundedrun.cli.errors import Failure
from boundedrun.cli.views.output import note
from boundedrun.dev.errors import DevError
from boundedrun.dev.host.home import default_dir, try_lock

LABEL = "boundedrun.dev/local"  # on the ladders and Secrets that a command put in the cluster


class Folder:
    def __init__(self, root: Path | None = None) -> None:
        self.root = root or default_dir().absolute().with_name("boundedrun-local")
        self.cluster = self.root / "cluster"
        self.users = self.root / "users.lock"
        self.inputs = self.root / "inputs"
        self.ready = self.root / "ready"
        self.log = self.root / "keeper.log"


@contextmanager
def attached(*, may_create: bool) -> Iterator[Path]:
    """Yields the path of the local cluster's kubeconfig."""
    folder = Folder()
    if not (may_create or folder.cluster.exists()):
        raise Failure("This machine has no local runs. Make one with `boundedrun run --local`.")
    try:
        folder.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        users = folder.users.open("a")
    except OSError as error:
        raise Failure(
            f"Cannot keep local runs in {folder.root}: {error.strerror}. Set $XDG_STATE_HOME."
        ) from error
    with users:
        fcntl.flock(users, fcntl.LOCK_SH)  # waits out a daemon that is shutting down
        _await_daemon(folder)
        yield folder.cluster / "kubeconfig"


def _await_daemon(folder: Folder) -> None:
    """This needs no timeout: a daemon that cannot start the cluster ends, and so frees its lock."""
    started = False
    while True:
        with (folder.root / "keeper.lock").open("a") as lock:
            if not try_lock(lock.fileno()):
                if folder.ready.exists():
                    return
            elif started:
                cause = folder.log.read_text(errors="replace").partition("\n")[0]
                raise Failure(f"The local cluster did not start: {cause} See {folder.log}.")
            else:
                _start_daemon(folder, lock)
                started = True
        time.sleep(0.05)


def _start_daemon(folder: Folder, lock: IO[str]) -> None:
    from boundedrun.dev.control_plane import programs
    from boundedrun.dev.control_plane.components import INHERITED

    folder.ready.unlink(missing_ok=True)
    try:  # Here, so that a machine that cannot have a cluster is told so in one line.
        asyncio.run(programs.fetch(note))
    except DevError as error:
        raise Failure(str(error)) from error
    note("Starting the local cluster.")
    # No key may be in the environment of the agent's parent.
    env = {
        name: value
        for name, value in os.environ.items()
        if name.upper() in (*INHERITED, "NO_PROXY", "BOUNDEDRUN_KUBERNETES", "BOUNDEDRUN_HISTORY")
        or name.startswith("XDG_")
    }
    with folder.log.open("w") as log:
        subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.daemon", str(folder.root)],
            env=env,
            cwd=folder.root,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
