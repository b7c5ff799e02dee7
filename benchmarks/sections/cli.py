"""How long each verb takes, and each call of the agent's client, at a usual size and at ten times that."""

import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import workloads
from benchmarks.processes import until_quiet
from benchmarks.sections import finished
from benchmarks.stage import Stage, stage
from benchmarks.tables import number, table, targets
from boundedrun import agent
from support.lab import Run


class Case(NamedTuple):
    line: str
    """`{n}` is the round, and `{ladder}` the namespace's ladder."""
    on: str = ""
    """What grows, with the fields of `workloads.USUAL`."""
    code: int = 0
    rounds: int = 3


_NEW = "--cost 1 --ladder {ladder} --role instant"
_BUSY = "{steps:,} steps in the checkpoint"
_STATUS, _GET = "boundedrun status busy", "kubectl get boundedrun busy"
# Those that change the cluster come last, so that the others find it at rest.
GROUPS = [
    [Case(_STATUS, _BUSY, rounds=11), Case(_GET, _BUSY, rounds=11)],
    [
        Case("python -c pass"),
        Case("boundedrun --help"),
        Case("boundedrun completion bash"),
        Case("boundedrun handoff busy", _BUSY),
        Case("boundedrun provenance busy", "{turns:,} calls"),
        Case("boundedrun wait original"),
        Case("boundedrun list", "{runs:,} runs"),
        Case("kubectl get boundedruns", "{runs:,} runs"),
        Case("boundedrun list -o yaml", "{runs:,} runs", rounds=1),
        Case("kubectl get boundedruns -o yaml", "{runs:,} runs", rounds=1),
        Case("boundedrun logs busy", "{log_lines:,} lines"),
        Case("kubectl logs --tail=-1 -l boundedrun.dev/run=busy", "{log_lines:,} lines"),
        Case("boundedrun calls long", "{calls:,} calls"),
        Case("boundedrun transcript busy", "{turns:,} turns"),
        Case("boundedrun report --by run,model,hour", "{calls:,} calls"),
        Case("boundedrun quota"),
        Case("boundedrun ladder status {ladder}-wide", "{rungs:,} rungs"),
        Case("boundedrun ladder probe {ladder}-wide", "{rungs:,} rungs"),
        Case("boundedrun ladder import litellm.yaml", "{deployments:,} deployments"),
        Case("boundedrun validate runs", "{manifests:,} manifests"),
        Case("boundedrun lint source", "{source_lines:,} lines", code=1, rounds=1),
    ],
    [
        Case("boundedrun cp busy:. copy-{n}", "{files:,} files of 10 kB"),
        Case("boundedrun send steered Look at the lexer", _BUSY),
        Case("boundedrun extend steered --cost 1", _BUSY),
        Case("boundedrun stop steered", _BUSY),
        Case("boundedrun resume steered", _BUSY),
        Case("boundedrun ack spent"),
        Case(f"boundedrun wrap {_NEW} -- true"),
        Case(f"boundedrun run new-{{n}} --detach {_NEW} --image agent -- true"),
        Case("kubectl apply -f runs/{n}.yaml"),
        Case(
            f"boundedrun batch b{{n}} -f tasks.csv --detach {_NEW} --image agent -- sleep 99",
            "{tasks:,} tasks",
        ),
        Case("boundedrun results b{n}", "{tasks:,} tasks"),
        Case("boundedrun status b{n}", "{tasks:,} tasks"),
        Case("boundedrun delete b{n}", "{tasks:,} tasks"),
    ],
]
_OTHERS = {
    "From starting `extend` to the paused call's answer": "a prompt of {prompt_words:,} words",
    "The agent's client: a process that imports it": "",
    "`Run.checkpoint`": _BUSY,
    "`Run.read`": _BUSY,
    "`Run.start_child`": _BUSY,
    "`Run.child`": _BUSY,
}


def measure(quick: bool) -> dict:
    with tempfile.TemporaryDirectory(prefix="boundedrun-bench-") as root, stage() as first:
        second = Stage(first.cluster, first.sim)
        second.standard_ladder()
        scales = [(first, 1), (second, 2 if quick else 10)]
        for ready, scale in scales:  # No status can be written meanwhile, so this comes before any other run.
            finished.copy(ready, finished.finished_run(ready), workloads.USUAL["runs"] * scale)
        return {"scales": [_at_scale(ready, Path(root, str(scale)), scale) for ready, scale in scales]}


def _at_scale(stage: Stage, folder: Path, scale: int) -> dict:
    size = {name: count * scale for name, count in workloads.USUAL.items()}
    workloads.fill_folder(folder, stage, size)
    busy, env = workloads.fill_namespace(stage, size), workloads.environment(stage, folder)

    def run(case: Case, n: int = 0) -> None:
        program, *words = shlex.split(case.line.format(n=n, ladder=stage.ladder_name))
        path = (
            stage.cluster.info["kubectl"] if program == "kubectl" else Path(sys.executable).with_name(program)
        )
        done = subprocess.run(
            [path, *words], env=env, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL
        )
        if done.returncode != case.code:
            raise RuntimeError(f"`{case.line}` ended with {done.returncode}: {done.stderr.decode()}")

    times = {}
    for cases in GROUPS:
        until_quiet(stage.pid("operator"), stage.pid("apiserver"), stage.pid("history"))
        times |= _medians({case.line: (partial(run, case), case.rounds) for case in cases})
    return {"size": size, "times": times | _of_an_agent(stage, busy, size, run)}


def _of_an_agent(stage: Stage, busy: Run, size: dict, run: Callable[[Case], None]) -> dict:
    paused = stage.external("paused", costUSD=1, calls=1, pause="1h")
    paused.chat(model="instant").raise_for_status()
    prompt = workloads.prose(size["prompt_words"])
    resumed, *names = _OTHERS
    with ThreadPoolExecutor(1) as pool, agent.Run(busy.url(), busy.token) as client:
        took, extend = [], Case("boundedrun extend paused --calls 1")
        for n in range(3):
            call = pool.submit(paused.chat, f"{n} {prompt}", model="instant")
            paused.wait(phase="Exhausted")
            took.append(_timed(lambda call: (run(extend), call.result().raise_for_status()), call))
        progress = workloads.progress(size["steps"])
        actions = [
            lambda _: run(Case("python -c 'import boundedrun.agent'")),
            lambda n: client.checkpoint(n, **progress),
            lambda _: client.read(),
            lambda n: client.start_child(f"child-{n}", workloads.prose(40), cost_usd=1),
            lambda n: client.child(f"child-{n}"),
        ]
        timed = _medians({name: (action, 5) for name, action in zip(names, actions, strict=True)})
    return {resumed: _median(took)} | timed


def _medians(actions: dict[str, tuple[Callable[[int], object], int]]) -> dict:
    """The actions take turns, so that a busy moment slows them all. The first round only fills caches."""
    took = {name: [] for name in actions}
    for n in range(1 + max(rounds for _, rounds in actions.values())):
        for name, (action, rounds) in actions.items():
            if n <= rounds:
                took[name].append(_timed(action, n))
    return {name: _median(each[1:]) for name, each in took.items()}


def _median(times: list[dict]) -> dict:
    return {of: round(statistics.median(each[of] for each in times), 4) for of in ("clock", "cpu")}


def _timed(action: Callable, argument: object) -> dict:
    """`cpu` is that of the processes that the action ran."""
    clock, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    action(argument)
    return {
        "clock": time.perf_counter() - clock,
        "cpu": sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu,
    }


def report(figures: dict) -> str:
    usual, larger = figures["scales"]
    cases = [case for group in GROUPS for case in group]
    rows = [(c.line, f"`{_shown(c.line)}`", c.on) for c in cases] + [(n, n, on) for n, on in _OTHERS.items()]
    cells = (
        [shown, on.format(**usual["size"]), *(number(s["times"][name]["clock"]) for s in (usual, larger))]
        for name, shown, on in rows
    )
    times = larger["size"]["runs"] // usual["size"]["runs"]
    ratio = usual["times"][_STATUS]["clock"] / usual["times"][_GET]["clock"]
    head = ["What", "Usual size", "Seconds", f"At {times} times that size"]
    return f"{table(head, cells)}\n\n{targets(('`status`, against `kubectl get`', ratio, 3, 'times'))}"


def _shown(line: str) -> str:
    return line.replace(f" {_NEW}", "").replace("{ladder}-", "").format(n="N").removeprefix("boundedrun ")
