"""What the command line is timed on: a namespace and a folder, at a usual size or a multiple of it."""

import csv
import json
import os
import random
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.sections import console
from benchmarks.stage import Stage, rung
from support.cluster import eventually
from support.lab import IDLE, Run, sh

USUAL = {
    "runs": 100,
    "steps": 40,
    "calls": 1000,
    "turns": 20,
    "log_lines": 10_000,
    "files": 200,
    "rungs": 12,
    "deployments": 24,
    "manifests": 20,
    "source_lines": 100_000,
    "tasks": 200,
    "prompt_words": 5000,
}
_WORDS = [
    "the",
    "a",
    "parser",
    "test",
    "of",
    "fails",
    "in",
    "module",
    "fix",
    "résumé",
    "request",
    "42",
    "timeout",
    "when",
    "`retry()`",
    "is",
    "and",
    "not",
]
_FUNCTION = '''def step_{n}(client, messages, retries=3):
    """Asks the model once more, and returns what it said."""
    answer = client.chat.completions.create(model="{model}", messages=messages)  # no streaming
    return answer.choices[0].message.content

'''
_AGENT = """cd "$BOUNDEDRUN_WORKSPACE"; head -c {files}0000 /dev/urandom | split -b 10000 -a 4
seq -f 'step %.0f: ran the tests, read the failure, and edited the parser once more' {log_lines}; """
_rng = random.Random(0)


def prose(words: int) -> str:
    return " ".join(_rng.choices(_WORDS, k=words))


def progress(steps: int) -> dict:
    return {"done": [prose(12) for _ in range(steps)], "remaining": [prose(12) for _ in range(5)]}


def fill_namespace(stage: Stage, size: dict) -> Run:
    """Returns `busy`, a run whose agent has done much and now waits."""
    console.long_run(stage, size["calls"], costUSD=1000)
    roles = {f"role-{n}": [rung("instant"), rung("instant", "chat")] * 3 for n in range(size["rungs"] // 6)}
    stage.ladder(
        name=f"{stage.namespace}-wide", providers=[stage.provider(), stage.provider("chat")], **roles
    )
    stage.quota(costUSD={"perDay": 10**6})
    fields = {"record": "Content", "workspace": {"size": "1Gi"}, "children": {"max": 20}, "costUSD": 1000}
    busy = stage.run(sh(_AGENT.format(**size) + IDLE[-1]), "busy", **fields).started()
    messages = []
    for _ in range(size["turns"]):
        messages.append({"role": "user", "content": prose(200)})
        answer = busy.chat(model="instant", messages=messages).raise_for_status().json()
        messages.append(answer["choices"][0]["message"])
    for run in (busy, stage.external("steered", costUSD=1)):
        run.checkpoint(step=size["steps"], **progress(size["steps"])).raise_for_status()
    stage.submit("spent", costUSD=1, calls=0).wait(phase="Exhausted")
    eventually(lambda: busy.logs().endswith("idle\n"))
    return busy


def fill_folder(folder: Path, stage: Stage, size: dict) -> None:
    (folder / "runs").mkdir(parents=True)
    for n in range(size["manifests"]):
        (folder / f"runs/{n}.yaml").write_text(
            yaml.dump(stage.manifest(["true"], f"run-{n}", costUSD=1, goal=prose(40)))
        )
    (folder / "litellm.yaml").write_text(yaml.dump({"model_list": [*_deployments(size["deployments"])]}))
    with (folder / "tasks.csv").open("w") as file:
        rows = ([f"issue-{n}", prose(60), f"org/repo-{n % 7}"] for n in range(size["tasks"]))
        csv.writer(file).writerows([["name", "goal", "REPOSITORY"], *rows])
    for index in range(size["source_lines"] // 250):  # One file in ten names a model.
        file = folder / f"source/package_{index // 100}/module_{index}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        named = "gpt-4o" if index % 10 == 0 else "builder"  # boundedrun: ignore
        file.write_text("".join(_FUNCTION.format(n=n, model="builder" if n else named) for n in range(50)))


def _deployments(count: int) -> Iterator[dict]:
    for n in range(count):
        params = {"model": f"openai/model-{n}", "api_base": f"https://host-{n % 8}.example/v1", "rpm": 600}
        params |= {"api_key": "os.environ/KEY", "input_cost_per_token": 1e-6, "output_cost_per_token": 5e-6}
        yield {"model_name": f"group-{n // 8}", "litellm_params": params}


def environment(stage: Stage, folder: Path) -> dict[str, str]:
    """Python keeps its bytecode, as it does for an installed program, and kubectl keeps its cache."""
    config = json.loads(stage.cluster.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = stage.namespace
    (folder / "kubeconfig").write_text(yaml.dump(config))
    caches = {name: str(folder.parent / name) for name in ("KUBECACHEDIR", "PYTHONPYCACHEPREFIX")}
    return os.environ | caches | {"KUBECONFIG": str(folder / "kubeconfig"), "PYTHONDONTWRITEBYTECODE": ""}
