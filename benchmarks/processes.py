"""Starting a program, and reading what it costs from /proc."""

import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks import ROOT
from support.cluster import Process, eventually


def cpu_seconds(pid: int) -> float:
    """User and system time, of all its threads, including those that have ended."""
    return time.clock_gettime(~pid << 3 | 2)  # This is how Linux numbers a process's CPU clock.


def family(pid: int) -> list[int]:
    """The process, and all that it has started."""
    return [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]


def megabytes(pid: int, *, peak: bool = False) -> float:
    """Resident memory."""
    field = "VmHWM" if peak else "VmRSS"
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def until_quiet(*pids: int, step: float = 0.5, patience: float = 120) -> None:
    """Waits until these processes together use under a tenth of a core."""
    give_up_at, before = time.monotonic() + patience, sum(map(cpu_seconds, pids))
    while time.monotonic() < give_up_at:
        time.sleep(step)
        now = sum(map(cpu_seconds, pids))
        if now - before < step / 10:
            return
        before = now
    raise TimeoutError(f"processes {pids} were still busy after {patience} s")


@contextmanager
def running(argv: Sequence[object], env: Mapping[str, str] | None = None) -> Iterator[subprocess.Popen]:
    """It inherits no key and no proxy. The end of its output is shown if anything fails meanwhile."""
    with tempfile.TemporaryDirectory() as home, Path(home, "log").open("w+") as log:
        env = {"PATH": os.environ["PATH"], "HOME": home, "PYTHONPATH": str(ROOT), **(env or {})}
        child = subprocess.Popen(list(map(str, argv)), env=env, cwd=home, stdout=log, stderr=log)
        try:
            yield child
        except Exception as error:
            if output := Path(log.name).read_text(errors="replace")[-1500:]:
                error.add_note(f"\n{child.args} wrote:\n{output}")
            raise
        finally:
            for pid in family(child.pid) if child.poll() is None else ():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            child.wait()


@contextmanager
def serving(argv: Sequence[object], env: Mapping[str, str] | None = None) -> Iterator[Process]:
    """`running`, for a server. `{port}` in an argument becomes a free port, and `{other_port}` another."""
    with socket.create_server(("127.0.0.1", 0)) as holder, socket.create_server(("127.0.0.1", 0)) as other:
        address, other_port = holder.getsockname(), str(other.getsockname()[1])
    words = [
        str(word).replace("{port}", str(address[1])).replace("{other_port}", other_port) for word in argv
    ]
    with running(words, env) as child:

        def listens() -> bool:
            if child.poll() is not None:
                raise RuntimeError(f"{child.args} ended as it started")
            with socket.socket() as probe:
                return probe.connect_ex(address) == 0

        eventually(listens, timeout=180)
        yield Process(child.pid, f"http://127.0.0.1:{address[1]}")
