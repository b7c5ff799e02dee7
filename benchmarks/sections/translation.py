"""CPU per call at 100 kB in each direction of translation, against passing the same request through."""

import asyncio
import statistics

from benchmarks import load, wires
from benchmarks.load import Caller, Proxy
from benchmarks.stage import LIMITS, ROLES, rung, stage
from benchmarks.tables import against, number, table

SIZE, CALLERS, MOST = 100_000, 8, 2
PROTOCOLS = (*wires.PATHS, "gemini")


def measure(quick: bool) -> dict:
    with stage() as ready:
        providers = [ready.provider(name, protocols=[name], limits=LIMITS) for name in wires.PATHS]
        google = {"type": "gemini", "baseURL": ready.sim.url, "protocols": None, "limits": LIMITS}
        providers.append(ready.provider("gemini", **google))
        roles = {name: [rung("instant", name)] for name in PROTOCOLS}
        ready.ladder(providers=providers, **dict.fromkeys(ROLES, roles["chat"]) | roles)
        run = ready.idle(roles=list(roles))
        cases = asyncio.run(_measure(load.gateway(run), rounds=1 if quick else 7))
        return {"cases": cases, "calls": ready.check_ledger(run)}


async def _measure(gateway: Proxy, rounds: int) -> list[dict]:
    cases = []
    async with load.client() as web:
        for client in PROTOCOLS:
            request = wires.conversation(client, SIZE)
            for stream in (False, True):
                callers = {role: Caller(web, gateway, client, role, request, stream) for role in PROTOCOLS}
                costs: dict[str, list[float]] = {role: [] for role in callers}
                for _ in range(rounds):  # They take turns, so that a busy machine slows them alike.
                    for role, caller in callers.items():
                        costs[role] += await load.cpu_per_call([caller], 1, CALLERS, seconds=0.3)
                ms = {role: statistics.median(each) * 1000 for role, each in costs.items()}
                cases.append({"client": client, "stream": stream, "ms": ms})
    return cases


def report(figures: dict) -> str:
    rows = [
        [
            f"{case['client'].title()} to {provider.title()}, {'stream' if case['stream'] else 'plain'}",
            number(ms),
            number(case["ms"][case["client"]]),
            against(ms / case["ms"][case["client"]], MOST),
        ]
        for case in figures["cases"]
        for provider, ms in case["ms"].items()
        if provider != case["client"]
    ]
    head = ["At 100 kB", "Translated", "Passed through", f"Ratio, at most {MOST}"]
    return f"In milliseconds, with {CALLERS} callers at once.\n\n{table(head, rows)}"
