"""The sidecar of `spec.freeze` finds the agent's processes, and no others."""

import os
import subprocess
import uuid

from boundedrun import freezer
from support.cluster import eventually


def test_it_finds_the_marked_process_and_its_children_whoever_runs_them():
    job, someone = uuid.uuid4().hex, {"user": 4321, "group": 4321} if os.geteuid() == 0 else {}
    agent = ["sh", "-c", "exec 3<&0; env -i cat <&3 & echo $!; wait"]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": "/"}
    with (
        subprocess.Popen(agent, env={freezer.MARK: job, "PATH": os.defpath}, **options, **someone) as marked,
        subprocess.Popen(["cat"], env={freezer.MARK: f"{job}-2", "PATH": os.defpath}, **options),
    ):
        child = int(marked.stdout.readline())

        assert eventually(lambda: freezer.agents_processes(job) == [marked.pid, child])
