"""The history service is killed or frozen all through a fault run, and the judge excuses nothing for it."""

import itertools
import os
import signal
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from boundedrun.kube.resources import HISTORY_VERSION
from support.cluster import ApiError, eventually
from support.lab import charged

UP_SECONDS, FROZEN_SECONDS = 7, 3


@contextmanager
def outages(cluster):
    """Each of its lives ends in SIGKILL, and every second one is frozen first."""
    is_over = Event()

    def send(how):
        pid = cluster.history.pid
        with suppress(ProcessLookupError, FileNotFoundError):
            parent = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1]
            if int(parent) == cluster.process.pid:  # a number can be used again
                os.kill(pid, how)

    def harm():
        for life in itertools.count():
            if life % 2:
                send(signal.SIGSTOP)
                is_over.wait(FROZEN_SECONDS)
            send(signal.SIGKILL)
            if is_over.wait(UP_SECONDS):
                return

    (thread := Thread(target=harm)).start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def expect_agreement(lab, *, whole):
    """Each run's report equals its ledger. With `whole`, no gateway has died, so there may be no gap."""

    def agrees():
        path = f"/apis/{HISTORY_VERSION}/namespaces/{lab.namespace}/report"
        try:
            rows = lab.cluster.request("GET", path, params={"by": "run"}).json()["items"]
        except ApiError as error:
            raise AssertionError(error) from error
        reported = {row["run"]: (row["tokens"], row["costUSD"]) for row in rows}
        for run in lab.cluster.list("runs", lab.namespace):
            name, ledger = run["metadata"]["name"], charged(run["status"])
            expected = (ledger["tokens"], ledger["picoUSD"] / 10**12)
            assert reported.get(name, (0, 0)) == expected, f"{name}: {reported.get(name)}, not {expected}"
        assert not (whole and any(row["unrecordedUSD"] for row in rows))
        return True

    eventually(agrees, timeout=90)
