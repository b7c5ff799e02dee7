"""Runs the local cluster. Once no command uses it, it stops the runs, forgets the keys, and soon ends."""

import asyncio
import fcntl
import os
import sys
import time
from pathlib import Path
from typing import IO

from boundedrun.api.run import BoundedRun
from boundedrun.cli.local.session import LABEL, Folder
from boundedrun.cli.options import piped_input
from boundedrun.core import lifecycle
from boundedrun.core.batch import item_runs
from boundedrun.dev import embedded
from boundedrun.dev.control_plane.components import NAMESPACE
from boundedrun.dev.errors import DevError
from boundedrun.dev.host.home import try_lock
from boundedrun.kube.client import Kube
from boundedrun.kube.resources import BATCHES, LADDERS, RUNS, SECRETS

LINGER_SECONDS = 30  # so that the next command need not wait for a start
_ENDINGS = ("Succeeded", "Exhausted")
_SUSPEND = {"spec": {"suspend": True}}


async def serve(folder: Folder, users: IO[str]) -> None:
    has_history = os.environ.get("BOUNDEDRUN_HISTORY") != "false"
    options = embedded.Options(folder.cluster, working_dir=folder.root, history=has_history)
    async with embedded.start(options) as cluster, Kube.connect(cluster.kubeconfig) as kube:
        try:
            await _suspend_runs(kube)  # After a power cut, looking at a run must not restart it.
            folder.ready.touch()
            await _until_unused(kube, folder, users)
        finally:
            folder.ready.unlink(missing_ok=True)
            await _suspend_runs(kube)
            await _forget_ladders(kube)


async def _until_unused(kube: Kube, folder: Folder, users: IO[str]) -> None:
    """Returns with the lock held, so that no command attaches to a cluster on its way down."""
    last_used = time.monotonic()
    while True:
        await asyncio.sleep(0.5)
        if not try_lock(users.fileno()):
            last_used = time.monotonic()
            continue
        if await _suspend_runs(kube):
            last_used = time.monotonic()
        else:
            await _forget_ladders(kube)
            piped_input.forget_unused(folder.inputs, await _runs(kube))
        if time.monotonic() - last_used > LINGER_SECONDS:
            return
        fcntl.flock(users, fcntl.LOCK_UN)


async def _runs(kube: Kube) -> list[BoundedRun]:
    return [BoundedRun.model_validate(raw) for raw in await kube.list(RUNS)]


async def _suspend_runs(kube: Kube) -> bool:
    """Returns whether any pod may still be alive."""
    for batch in await kube.list(BATCHES):
        meta, status = batch["metadata"], batch["status"]
        has_ended = status["observedGeneration"] == meta["generation"] and status["phase"] in _ENDINGS
        if not (has_ended or batch["spec"].get("suspend")):
            await kube.patch(BATCHES, meta["namespace"], meta["name"], _SUSPEND)
    runs = await _runs(kube)
    for run in runs:
        if not run.spec.suspend and lifecycle.wants_to_run(run, time.time()):
            change = item_runs.hold() if run.spec.is_item else _SUSPEND
            await kube.patch(RUNS, run.metadata.namespace, run.metadata.name, change)
    return any(run.status.open_start for run in runs)


async def _forget_ladders(kube: Kube) -> None:
    """With no run going, no provider should be probed and no key should be kept."""
    for resource, namespace in ((LADDERS, None), (SECRETS, NAMESPACE)):
        for item in await kube.list(resource, namespace, labelSelector=LABEL):
            await kube.delete(resource, namespace, item["metadata"]["name"])


if __name__ == "__main__":
    folder = Folder(Path(sys.argv[1]))
    try:
        with folder.users.open("a") as users:
            embedded.run_until_signal(serve(folder, users))
    except DevError as error:
        sys.exit(str(error))
