"""`boundedrun demo --ui`: three teams' runs in every state, on the embedded cluster."""

import json
import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from string import Template

from boundedrun.api.fields import API_VERSION, Json
from boundedrun.dev import embedded
from boundedrun.dev.control_plane.components import NAMESPACE
from boundedrun.dev.demo import fleet_agent, past_month
from boundedrun.dev.handle import DevCluster
from boundedrun.dev.simulator import Fault, Reply, Simulator, ToolCall, Turn

TEAMS = ("payments", "search", "research")

_PRICES = {"large": (3, 15), "medium": (1, 5), "small": (0.25, 1.25)}
_ROLES = {"worker": ["large", "medium", "small"], "reviewer": ["retired", "medium"]}
_MOVES = {
    "read_file": "I will read the code that this path goes through.",
    "edit_file": "The total is rounded twice here. I will round it once, at the end.",
    "run_tests": "That should be enough. I will run the tests.",
}


@contextmanager
def running(folder: Path) -> Iterator[DevCluster]:
    options = embedded.Options(dir=folder / "cluster", working_dir=folder, fsync=False)
    with Simulator() as provider, embedded.running(options) as cluster:
        for name, (read, written) in _PRICES.items():
            prices = {"input_usd_per_million": read, "output_usd_per_million": written}
            provider.model(name, **prices, cache="openai", reply=_reply, reasoning_tokens=350)
        provider.model("large").triggers = {fleet_agent.STUMBLE: Fault(status=500)}
        cluster.apply({"apiVersion": "v1", "kind": "List", "items": _setting(provider)})
        past_month.record(cluster, TEAMS, _PRICES)
        runs = Template(Path(__file__).with_suffix(".yaml").read_text())
        command = json.dumps(["python", "-m", fleet_agent.__name__])
        cluster.run_kubectl("apply", "--filename=-", stdin=runs.substitute(agent=command))
        yield cluster


def _reply(turn: Turn) -> Reply:
    tool, text = random.choice(list(_MOVES.items()))
    return Reply(text, [ToolCall(tool, json.dumps({"path": f"src/step_{len(turn.tool_results) + 1}.py"}))])


def _setting(provider: Simulator) -> list[Json]:
    def rung(model: str) -> Json:
        read, written = _PRICES.get(model, _PRICES["large"])
        price = {
            "inputUSDPerMillion": read,
            "outputUSDPerMillion": written,
            "cacheReadUSDPerMillion": read / 10,
        }
        return {"provider": "simulated", "model": model, "price": price}

    simulated = {
        "name": "simulated",
        "type": "compatible",
        "baseURL": f"{provider.url}/v1",
        "apiKeySecretRef": {"name": "simulated", "key": "api-key"},
        "limits": {"requestsPerMinute": 10_000},
    }
    ladder = {
        "providers": [simulated],
        "roles": {role: [*map(rung, models)] for role, models in _ROLES.items()},
    }
    secret = {
        "metadata": {"name": "simulated", "namespace": NAMESPACE},
        "stringData": {"api-key": provider.key},
    }
    return [
        *({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": team}} for team in TEAMS),
        {"apiVersion": "v1", "kind": "Secret", **secret},
        {"apiVersion": API_VERSION, "kind": "FleetLadder", "metadata": {"name": "default"}, "spec": ladder},
    ]
