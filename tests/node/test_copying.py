"""`boundedrun cp` through a real kubelet, in a namespace at the `restricted` level."""

import hashlib

import pytest

from support.cluster import eventually
from support.lab import IDLE, sh

pytestmark = pytest.mark.node

WRITES = """cd /workspace; umask 077; mkdir out; head -c 30000000 /dev/urandom > out/big
sha256sum out/big > out/sum; ln -s /etc/passwd out/link; """


def test_private_files_come_out_while_the_agent_runs_and_after_it_has_ended(lab, tmp_path):
    run = lab.run(sh(WRITES + IDLE[-1]), roles=[], workspace={"size": "100Mi"}, gracePeriod="1s").started()
    eventually(lambda: run.pods()[-1]["status"]["phase"] == "Running" and "idle" in run.logs())

    lab.boundedrun("cp", "run:out", tmp_path / "running")
    run.patch(suspend=True)
    run.ended(phase="Suspended")
    lab.boundedrun("cp", "run:out", tmp_path / "stopped")

    for copy in (tmp_path / "running", tmp_path / "stopped"):
        assert hashlib.sha256((copy / "big").read_bytes()).hexdigest() in (copy / "sum").read_text()
        assert not (copy / "link").is_symlink()
    eventually(lambda: not lab.cluster.list("pods", lab.namespace, labels="boundedrun.dev/part=copy"))
