"""The operator saves the end of a pod's log, though the kubelet is busy at first."""

import asyncio
from types import SimpleNamespace

import pytest

from boundedrun.controller.jobs import labels
from boundedrun.controller.recording import log_tails
from boundedrun.kube.errors import ApiError

ENDED = {
    "metadata": {
        "namespace": "team",
        "name": "fix-1",
        "uid": "pod-1",
        "creationTimestamp": "2024-10-04T12:00:00Z",
        "labels": {labels.RUN_UID: "run-1", labels.START: "1", labels.PART: "agent"},
    },
    "spec": {"containers": [{"name": "agent"}]},
    "status": {"containerStatuses": [{"name": "agent", "state": {"terminated": {"exitCode": 0}}}]},
}


@pytest.mark.parametrize(("failures", "saved"), [([500, 0], ["Done.\n"]), ([404], [])])
async def test_the_log_of_an_ended_pod_is_read_again_unless_it_is_gone(monkeypatch, failures, saved):
    monkeypatch.setattr(log_tails, "_TRIES_AFTER_SECONDS", (0, 0, 0))
    failures, records, work = iter(failures), [], []

    async def stream(*_, **__):
        for status in failures:
            raise ApiError(status, "no")
        yield b"Done.\n"

    kube, buffer = SimpleNamespace(stream=stream), SimpleNamespace(add=records.append)
    log_tails.LogTails(kube, buffer, SimpleNamespace(spawn=work.append)).see(ENDED, False)
    await asyncio.gather(*work)

    assert [record.text for record in records] == saved
