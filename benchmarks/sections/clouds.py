"""CPU per call to Bedrock and Vertex AI, whose requests are signed or wrapped, at two sizes."""

import asyncio
from typing import NamedTuple

from benchmarks import load, wires
from benchmarks.load import Caller, Proxy
from benchmarks.servers.mock import ACCESS_KEY
from benchmarks.stage import LIMITS, ROLES, rung, stage
from benchmarks.tables import against, number, table

USUAL, GROWTH, CALLERS = 100_000, 10, 4
_CLAUDE = {"baseModel": "claude-sonnet-4-6"}


class Route(NamedTuple):
    client: str
    role: str
    rung: dict


ROUTES = {
    "Messages to Claude, with no cloud": Route("messages", "claude", rung("instant", **_CLAUDE)),
    "Messages to Claude on Bedrock": Route("messages", "invoke", rung("instant", "bedrock", **_CLAUDE)),
    "Messages to Claude on Vertex AI": Route("messages", "predict", rung("instant", "vertex", **_CLAUDE)),
    "Messages to Bedrock's Converse": Route("messages", "converse", rung("instant", "bedrock")),
    "Chat to Bedrock's Converse": Route("chat", "converse", rung("instant", "bedrock")),
    "Gemini to Vertex AI": Route("gemini", "gemini", rung("instant", "vertex")),
    "Messages to Gemini on Vertex AI": Route("messages", "gemini", rung("instant", "vertex")),
}


def measure(quick: bool) -> dict:
    with stage() as ready:
        ready.secret("aws", key=f"{ACCESS_KEY}:secret")
        cloud = {"baseURL": ready.sim.url, "protocols": None, "limits": LIMITS}
        aws = {"type": "bedrock", "region": "us-east-1", "apiKeySecretRef": {"name": "aws", "key": "key"}}
        providers = [
            ready.provider(limits=LIMITS),
            ready.provider("bedrock", **cloud, **aws),
            ready.provider("vertex", **cloud, type="vertex", region="global", project="benchmarks"),
        ]
        roles = {route.role: [route.rung] for route in ROUTES.values()}
        ready.ladder(providers=providers, **dict.fromkeys(ROLES, roles["claude"]) | roles)
        run = ready.idle(roles=list(roles))
        cases = asyncio.run(_measure(load.gateway(run), rounds=1 if quick else 3))
        return {"cases": cases, "calls": ready.check_ledger(run)}


async def _measure(gateway: Proxy, rounds: int) -> dict[str, list[float]]:
    async with load.client() as web:

        async def cost(route: Route, size: int, stream: bool) -> float:
            request = wires.conversation(route.client, size)
            caller = Caller(web, gateway, route.client, route.role, request, stream)
            return (await load.cpu_per_call([caller], rounds, CALLERS, seconds=0.15))[0] * 1000

        return {
            f"{name}, {'stream' if stream else 'plain'}": [
                await cost(route, size, stream) for size in (USUAL, USUAL * GROWTH)
            ]
            for stream in (False, True)
            for name, route in ROUTES.items()
        }


def report(figures: dict) -> str:
    rows = (
        [name, number(usual), number(large), against(large / usual, GROWTH)]
        for name, (usual, large) in figures["cases"].items()
    )
    head = ["Route", "100 kB", "1 MB", f"Ratio, at most {GROWTH}"]
    return f"In milliseconds, with {CALLERS} callers at once.\n\n{table(head, rows)}"
