"""How long the command line takes, beside a bare Python and beside kubectl.

Each figure is the median of several runs of a whole process, in seconds: on the clock, and of CPU time.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.tables import number, table
from boundedrun.api.fields import API_VERSION
from boundedrun.dev import embedded

BOUNDEDRUN = str(Path(sys.executable).with_name("boundedrun"))
RUNS = 1000
FILES, FUNCTIONS = 4000, 50  # of five lines each: a million lines
FUNCTION = '''def step_{n}(client, messages, retries=3):
    """Asks the model once more, and returns what it said."""
    answer = client.chat.completions.create(model="{model}", messages=messages)  # no streaming
    return answer.choices[0].message.content

'''


def measure(quick: bool) -> dict:
    with tempfile.TemporaryDirectory() as scratch:
        figures = _timed({"python": [sys.executable, "-c", "pass"], "help": [BOUNDEDRUN, "--help"]}, times=21)
        size = {"files": FILES // 10, "runs": RUNS // 10} if quick else {"files": FILES, "runs": RUNS}
        figures |= _lint(Path(scratch, "source"), size["files"])
        return figures | _on_a_cluster(Path(scratch, "cluster"), size["runs"]) | size


def report(figures: dict) -> str:
    def took(name: str, of: str = "clock") -> str:
        return f"{number(figures[name][of])} s"

    rows = [
        ("`--help`", "help", f"{took('python')} to start Python"),
        ("`status`", "status", f"{took('kubectl_get_one')} for `kubectl get`"),
        (f"`list`, {figures['runs']:,} runs", "list", f"{took('kubectl_get_all')} for `kubectl get`"),
        (f"`lint`, {figures['files'] * FUNCTIONS * 5:,} lines", "lint", ""),
    ]
    cells = ((command, took(name), took(name, "cpu"), beside) for command, name, beside in rows)
    return table(["Command", "Time", "CPU", "Beside"], cells)


def _lint(folder: Path, files: int) -> dict:
    """One file in ten names a model."""
    for index in range(files):
        file = folder / f"package_{index // 100}" / f"module_{index}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        named = "gpt-4o" if index % 10 == 0 else "builder"  # boundedrun: ignore
        file.write_text(
            "".join(FUNCTION.format(n=n, model="builder" if n else named) for n in range(FUNCTIONS))
        )
    return _timed({"lint": [BOUNDEDRUN, "lint", str(folder)]}, times=3, code=1)


def _on_a_cluster(folder: Path, count: int) -> dict:
    """The runs are suspended and the operator has written their status, so the cluster is at rest."""
    with embedded.running(embedded.Options(folder, gateways=0, fsync=False, history=False)) as cluster:
        runs = {"apiVersion": "v1", "kind": "List", "items": [_run(index) for index in range(count)]}
        cluster.run_kubectl("create", "--filename=-", stdin=json.dumps(runs))
        deadline = time.monotonic() + 300
        while cluster.run_kubectl("get", "boundedruns").count(" Suspended ") < count:
            if time.monotonic() > deadline:
                raise TimeoutError("the operator did not reach every run")
            time.sleep(2)
        kubectl = str(cluster.kubectl)
        commands = {
            "kubectl_get_one": [kubectl, "get", "boundedrun", "run-0"],
            "status": [BOUNDEDRUN, "status", "run-0"],
            "kubectl_get_all": [kubectl, "get", "boundedruns"],
            "list": [BOUNDEDRUN, "list"],
        }
        env = {"KUBECONFIG": str(cluster.kubeconfig), "KUBECACHEDIR": str(folder / "kubectl-cache")}
        return _timed(commands, times=7, env=env)


def _run(index: int) -> dict:
    spec = {
        "suspend": True,
        "budget": {"tokens": "5M", "costUSD": 2.5, "wallTime": "30m", "attempts": 3},
        "template": {"spec": {"containers": [{"name": "agent", "image": "agent:1"}]}},
    }
    return {
        "apiVersion": API_VERSION,
        "kind": "BoundedRun",
        "metadata": {"name": f"run-{index}"},
        "spec": spec,
    }


def _timed(commands: dict, times: int, code: int = 0, env: dict | None = None) -> dict:
    """The commands take turns, so that a busy moment slows them all. The first round only fills caches."""
    rounds = [
        {name: _once(argv, code, env or {}) for name, argv in commands.items()} for _ in range(times + 1)
    ]
    return {
        name: {
            of: round(statistics.median(each[name][of] for each in rounds[1:]), 4) for of in ("clock", "cpu")
        }
        for name in commands
    }


def _once(argv: list, code: int, env: dict) -> dict:
    clock, cpu = time.perf_counter(), _children_cpu()
    done = subprocess.run(argv, env=os.environ | env, capture_output=True, text=True)
    if done.returncode != code:
        raise RuntimeError(f"{argv} ended with {done.returncode}: {done.stderr}")
    return {"clock": time.perf_counter() - clock, "cpu": _children_cpu() - cpu}


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
