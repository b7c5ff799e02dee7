"""CPU per call, beside four gateways written in Rust and a bare relay."""

import asyncio
import json
import subprocess
import sys
from contextlib import ExitStack

from benchmarks import ROOT, chart, load, offline, peers, wires
from benchmarks.load import Caller, Proxy
from benchmarks.peers import PEERS
from benchmarks.race import AGENTS, LARGE, SIZES, SMALL, USUAL, Case, race
from benchmarks.stage import Provider, stage
from benchmarks.tables import number, table, verdict

NAMES = {"boundedrun": "boundedrun", "relay": "Bare relay"} | {key: peer.label for key, peer in PEERS.items()}
_AT_ONCE = ("plain", "stream")


def _cases(protocol: str, quick: bool) -> list[Case]:
    sizes = (SMALL, USUAL) if quick else SIZES
    cases = [Case(protocol, size, kind) for kind in _AT_ONCE for size in sizes]
    cases += [Case(protocol, size, "paced") for size in sizes if size != SMALL or protocol == "chat"]
    cases += [Case(protocol, size, "cold") for size in sizes if size != SMALL]
    return cases if protocol == "chat" else [*cases, Case(protocol, USUAL, "translated")]


def measure(quick: bool) -> dict:
    """All of it runs in a network namespace with only loopback, so that no peer can reach another host."""
    for peer in PEERS.values():
        peer.install()
    argv = offline.command(__name__, *["--quick"] * quick)
    return json.loads(subprocess.run(argv, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)


def _measure_offline(quick: bool) -> dict:
    with stage(tls=True) as ready, peers.relay(ready.sim) as relay:
        run, cases = ready.idle(), []
        for protocol in ["messages"] if quick else wires.PATHS:
            with ExitStack() as stack:
                rivals = [
                    stack.enter_context(peer.start(peer.install(), ready.sim, protocol))
                    for peer in PEERS.values()
                    if protocol in peer.protocols
                ]
                proxies = [load.gateway(run), relay, *rivals]
                cases += asyncio.run(_measure(ready.sim, proxies, _cases(protocol, quick), 1 if quick else 3))
        calls = ready.check_ledger(run)
        ready.check_log(run, calls)
        return {"cases": cases, "calls": calls}


async def _measure(provider: Provider, proxies: list[Proxy], cases: list[Case], rounds: int) -> list[dict]:
    results = []
    async with load.client() as web:
        for proxy in proxies:
            await _check_protocol(provider, web, proxy, cases[0].protocol)
        for case in cases:
            is_translated = case.kind == "translated"
            able = [
                each for each in proxies if not is_translated or each.name in ("boundedrun", "switchyard")
            ]
            most = 1 if case.kind == "paced" else 2 if case.size == LARGE else rounds  # These take longer.
            ms = await race(web, able, case, min(rounds, most))
            results.append({"name": case.name, **case._asdict(), "ms": ms})
    return results


async def _check_protocol(provider: Provider, web, proxy: Proxy, protocol: str) -> None:
    """It warms the proxy up too."""
    caller = Caller(web, proxy, protocol, "instant", wires.conversation(protocol, SMALL))
    before = provider.bill(proxy.name)[protocol]
    calls = await caller.keep_calling(AGENTS, 0.2)
    if provider.bill(proxy.name)[protocol] != before + calls:
        raise load.Failed(f"{proxy.name} did not pass each call on in the {protocol} protocol")


def _best(case: dict) -> str:
    return min((name for name in case["ms"] if name in PEERS), key=case["ms"].get)


def _ratio(case: dict, name: str = "boundedrun") -> float:
    return case["ms"][name] / case["ms"][_best(case)]


def _target(case: dict) -> str:
    if case["kind"] in ("cold", "translated"):
        return ""
    most = 1.5 if case["size"] == SMALL else 0.5
    if _ratio(case) > most and _ratio(case, "relay") > most:
        return f"{most}: missed, as by the relay"
    return f"{most}: {verdict(_ratio(case), most)}"


def _versions() -> str:
    *others, last = (f"{peer.label} {peer.version}" for peer in PEERS.values())
    return f"{', '.join(others)} and {last}"


def report(figures: dict) -> str:
    def row(case: dict) -> list[str]:
        costs = (number(case["ms"][name]) if name in case["ms"] else "" for name in NAMES)
        return [case["name"], *costs, f"{_ratio(case):.2f}", _target(case)]

    head = ["Milliseconds", *NAMES.values(), "÷ the best peer", "Target"]
    return "\n\n".join(
        [
            f"The peers are {_versions()}. {AGENTS} agents call at once. An empty cell is a call that the "
            "peer does not serve from Rust. A miss that the bare relay shares says so.",
            table(head, map(row, figures["cases"])),
            f"The ledger, the log and the provider's bill agreed on all {figures['calls']:,} calls.",
        ]
    )


def headline(figures: dict) -> str:
    """Each cell spans every case of its kind, so the speed page cannot show only the flattering ones."""
    kinds = {
        "An agent's, 80 kB, plain and streamed": ((USUAL,), _AT_ONCE),
        "An agent's, 1 MB, plain and streamed": ((LARGE,), _AT_ONCE),
        "An agent's, 80 kB and 1 MB, paced": ((USUAL, LARGE), ("paced",)),
        "An agent's, 80 kB, translated to Chat": ((USUAL,), ("translated",)),
        "Cold, 80 kB and 1 MB": ((USUAL, LARGE), ("cold",)),
        "1 kB, plain": ((SMALL,), ("plain",)),
        "1 kB, streamed and paced": ((SMALL,), ("stream", "paced")),
    }
    rows = []
    for label, (sizes, ways) in kinds.items():
        if cases := [case for case in figures["cases"] if case["size"] in sizes and case["kind"] in ways]:
            cost, best = _span([case["ms"]["boundedrun"] for case in cases]), sorted(set(map(_best, cases)))
            rows.append(
                [label, f"{cost} ms", _span(list(map(_ratio, cases))), ", ".join(map(NAMES.get, best))]
            )
    lost = [
        f"{case['name']} ({_ratio(case):.2f} times {NAMES[_best(case)]})"
        for case in figures["cases"]
        if _ratio(case) > 1
    ]
    return "\n\n".join(
        [
            table(["Calls", "boundedrun's CPU per call", "÷ the best peer", "Best peers"], rows),
            f"A ratio below 1 means that boundedrun uses less. The peers are {_versions()}.",
            f"A peer uses less in {len(lost)} of {len(figures['cases'])} cases" + (":" if lost else "."),
            "\n".join(f"- {each}" for each in lost),
        ]
    ).strip()


def _span(values: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{float(f'{end:.2g}'):g}" for end in (min(values), max(values))))


def draw(figures: dict, path) -> None:
    rows = {
        case["name"]: {label: case["ms"][name] for name, label in NAMES.items() if name in case["ms"]}
        for case in figures["cases"]
    }
    chart.dots(rows, "CPU milliseconds per call (log scale; less is better)", path)


if __name__ == "__main__":
    print(json.dumps(_measure_offline("--quick" in sys.argv)))
