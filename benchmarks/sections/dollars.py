"""What the provider bills for the same work: called directly, through LiteLLM's defaults, and through us."""

import json
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks import ROOT, offline, peers
from benchmarks.tables import table, targets
from benchmarks.task import CLIENTS, Route, Script, perform
from boundedrun.dev.simulator import Simulator
from support.cluster import Cluster
from support.lab import Lab

CLAUDE, GPT = "claude-sonnet-4-6", "gpt-5.2"
# Each model's maker, and its list prices for input and output.
MODELS = {CLAUDE: ("anthropic", 3, 15), GPT: ("openai", 1.75, 14)}
_LONGER_THAN_ANY_CACHE = 48 * 3600


class Case(NamedTuple):
    title: str
    agent: str
    model: str
    turns: int = 40
    sets_marks: bool = False


CASES = (
    Case("OpenAI SDK loop", "openai", CLAUDE),
    Case("Anthropic SDK loop", "anthropic", CLAUDE),
    Case("LangChain", "langchain", CLAUDE),
    Case("Claude Code, which sets its own marks", "claude", CLAUDE, sets_marks=True),
    Case("OpenAI SDK loop", "openai", GPT),
    Case("Codex", "codex", GPT),
    Case("OpenAI SDK loop, 5 turns", "openai", CLAUDE, turns=5),
    Case("10 one-shot calls", "one-shots", CLAUDE, turns=11),
    Case("10 one-shot calls", "one-shots", GPT, turns=11),
)


def measure(quick: bool) -> list[dict]:
    """All of it runs in a network namespace with only loopback, once LiteLLM has been installed."""
    if not (CLIENTS / "agents.pins").exists():
        raise RuntimeError("the real agents are not installed: run tests/clients/install.sh")
    peers.litellm_folder()
    with tempfile.NamedTemporaryFile() as saved:
        argv = offline.command(__name__, saved.name, *["--quick"] * quick)
        subprocess.run(argv, cwd=ROOT, check=True)
        return json.load(saved)


def _measure_all(cases: tuple[Case, ...]) -> list[dict]:
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "the agents could reach other hosts"
    with (
        Simulator(record=False) as sim,
        tempfile.TemporaryDirectory(prefix="boundedrun-bench-") as root,
        Cluster(root) as cluster,
        Lab(cluster, sim) as lab,
    ):
        providers, roles, routes = [], {}, []
        for model, (maker, price_in, price_out) in MODELS.items():
            prices = {"input_usd_per_million": price_in, "output_usd_per_million": price_out}
            sim.model(model, cache=maker, **prices)
            providers.append(lab.provider(maker, type=maker, protocols=None))
            roles[maker] = [lab.rung(model, maker, price=None)]
            base = sim.url if maker == "anthropic" else f"{sim.url}/v1"
            params = {"model": f"{maker}/{model}", "api_base": base, "api_key": sim.key}
            routes.append({"model_name": model, "litellm_params": params})
        lab.ladder(providers=providers, **roles)
        with peers.litellm_with({"model_list": routes}) as litellm:
            return [_bills(lab, Route(litellm.url, peers.LITELLM_KEY), case) for case in cases]


def _bills(lab: Lab, litellm: Route, case: Case) -> dict:
    sim, figures = lab.sim, case._asdict()
    run = lab.idle(f"case-{CASES.index(case)}", roles=[MODELS[case.model][0]], wallTime="1h")
    routes = {"direct": Route(sim.url, sim.key), "litellm": litellm, "ours": Route(run.url(), run.token)}
    for name, route in routes.items():
        sim.clock.advance(_LONGER_THAN_ANY_CACHE)
        script, before = Script(case.turns), sim.bill()
        sim.model(case.model, reply=script)
        perform(case.agent, case.model, route, script)
        done = sim.bill().calls - before.calls if case.agent == "one-shots" else script.files_read
        assert done == len(script.files), f"{case.title} read {done} files by way of {name}"
        figures[name] = sim.bill().usd - before.usd
    print(figures, file=sys.stderr)
    return figures


def report(figures: list[dict]) -> str:
    rows = (
        [
            each["title"],
            each["model"],
            *(f"${each[route]:.3f}" for route in ("direct", "litellm", "ours")),
            f"{each['ours'] / each['direct']:.2f}",
        ]
        for each in figures
    )
    unmarked = [
        each for each in figures if each["model"] == CLAUDE and each["turns"] == 40 and not each["sets_marks"]
    ]

    def worst(cases: list[dict]) -> float:
        return max(each["ours"] / each["direct"] for each in cases)

    bills = table(["Agent", "Model", "Direct", f"LiteLLM {peers.LITELLM}", "boundedrun", "÷ Direct"], rows)
    verdicts = targets(
        ("40 turns with no marks on Claude, ÷ the direct bill", worst(unmarked), 0.25, ""),
        ("The worst of all rows, ÷ the direct bill", worst(figures), 1.02, ""),
    )
    return f"{bills}\n\n{verdicts}"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(_measure_all(CASES[:1] if "--quick" in sys.argv else CASES)))
