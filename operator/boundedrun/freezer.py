"""`spec.freeze`: a sidecar that stops the agent's processes for as long as the gateway says so.

It uses the standard library alone, since it stays in memory beside the agent.
"""

import json
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

MARK = "BOUNDEDRUN_FREEZABLE"
"""Only the agent's container has this variable. Its value is the name of the start's Job."""

_POLL_SECONDS = 1
_TIMEOUT_SECONDS = 10


def agents_processes(job: str) -> list[int]:
    """The processes that carry the mark, and all that descend from them, parents first."""
    mark, children, found = f"{MARK}={job}".encode(), dict[int, list[int]](), []
    for pid, parent, environment in _processes():
        children.setdefault(parent, []).append(pid)
        if mark in environment:
            found.append(pid)
    for pid in found:
        found += [child for child in children.get(pid, []) if child not in found]
    return found


def _processes() -> Iterator[tuple[int, int, list[bytes]]]:
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It has ended, or is another user's.
            parent = int((folder / "stat").read_bytes().rpartition(b")")[2].split()[1])
            with _as_owner_of(folder):
                environment = (folder / "environ").read_bytes()
            yield int(folder.name), parent, environment.split(b"\0")


@contextmanager
def _as_owner_of(folder: Path) -> Iterator[None]:
    """Root in a container may signal another user's process, but only that user may read its variables."""
    owner, user, group = folder.stat(), os.geteuid(), os.getegid()
    try:
        if user == 0 and owner.st_uid != 0:
            os.setegid(owner.st_gid)
            os.seteuid(owner.st_uid)
        yield
    finally:
        os.seteuid(user)
        os.setegid(group)


def _send(number: signal.Signals, job: str) -> int:
    pids = agents_processes(job)
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)
    return len(pids)


def _asker() -> Callable[[], bool | None]:
    """Gives a function that says whether to freeze, or None while no gateway answers."""
    headers = {"Authorization": f"Bearer {os.environ['BOUNDEDRUN_TOKEN']}"}
    request = Request(f"{os.environ['BOUNDEDRUN_URL']}/run/pause", headers=headers)
    opener = build_opener(ProxyHandler({}))

    def ask() -> bool | None:
        try:
            with opener.open(request, timeout=_TIMEOUT_SECONDS) as answer:
                return bool(json.load(answer).get("freeze"))
        except HTTPError as error:
            return False if error.code == 401 else None
        except (OSError, HTTPException):
            return None

    return ask


def main(job: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    ask, is_frozen = _asker(), None  # An earlier container may have left the agent frozen.
    try:
        while True:
            wanted = ask()
            if wanted is not None and (wanted or is_frozen is not False):
                count = _send(signal.SIGSTOP if wanted else signal.SIGCONT, job)
                if wanted != bool(is_frozen):
                    hint = "" if count else ": set the template's runAsUser to the agent's user"
                    print(f"{'froze' if wanted else 'thawed'} {count} processes{hint}", flush=True)
                is_frozen = wanted
            time.sleep(_POLL_SECONDS)
    finally:
        _send(signal.SIGCONT, job)


if __name__ == "__main__":
    main(*sys.argv[1:])
