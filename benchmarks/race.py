"""Proxies take turns at the same calls, made as a team of agents makes them."""

import asyncio
import itertools
import statistics
import time
from collections.abc import Iterator
from typing import NamedTuple

import aiohttp

from benchmarks import wires
from benchmarks.load import Caller, Proxy
from benchmarks.processes import cpu_seconds, family

AGENTS = 16
SMALL, USUAL, LARGE = 1000, 80_000, 1_000_000
SIZES = {SMALL: "1 kB", USUAL: "80 kB", LARGE: "1 MB"}
_ROLES = {"paced": "writing", "translated": "translated"}
_TURN_SECONDS = 0.15
_LEAST_CALLS = 2
_PACED_SECONDS = 5


class Case(NamedTuple):
    protocol: str
    size: int
    kind: str
    """`plain`, `stream` or `paced`. `cold` and `translated` are plain, and no two cold requests are alike."""

    @property
    def name(self) -> str:
        return f"{self.protocol.title()}, {SIZES[self.size]}, {self.kind}"


class Team:
    """The agents that call one proxy. Each has a conversation of its own."""

    def __init__(self, web: aiohttp.ClientSession, proxy: Proxy, case: Case) -> None:
        self.name, self._pids = proxy.name, family(proxy.process.pid)
        request, stream = wires.conversation(case.protocol, case.size), case.kind in ("stream", "paced")
        self._caller = Caller(web, proxy, case.protocol, _ROLES.get(case.kind, "instant"), request, stream)
        self._opener = Caller(web, proxy, case.protocol, "steady", wires.conversation(case.protocol, SMALL))
        grows = case.size > SMALL and case.kind != "cold"
        self._agents: list[Iterator[dict | None]] = [
            wires.turns(case.protocol, case.size, n % wires.TURNS) if grows else itertools.repeat(None)
            for n in range(AGENTS)
        ]
        self._warmer = self._opener if not grows else Caller(web, proxy, case.protocol, "instant", request)

    def cpu_seconds(self) -> float:
        return sum(map(cpu_seconds, self._pids))

    async def begin(self) -> None:
        """The agents join in mid-conversation, so the proxy is first shown their last requests."""
        await asyncio.gather(*(self._warmer.call(next(agent)) for agent in self._agents))

    async def connect(self) -> float:
        """Opens the connections that fell idle during the others' turns. Gives the CPU that this took."""
        before = self.cpu_seconds()
        await asyncio.gather(*(self._opener.call() for _ in self._agents))
        return self.cpu_seconds() - before

    async def take_turn(self, seconds: float = _TURN_SECONDS) -> int:
        """Gives the number of calls, which is at least two for each agent."""
        until, calls = time.monotonic() + seconds, 0

        async def work(agent: Iterator[dict | None]) -> None:
            nonlocal calls
            for made, request in enumerate(agent, 1):
                await self._caller.call(request)
                calls += 1
                if made >= _LEAST_CALLS and time.monotonic() > until:
                    return

        await asyncio.gather(*map(work, self._agents))
        return calls


async def _connected_turn(team: Team, seconds: float) -> tuple[float, int]:
    return await team.connect(), await team.take_turn(seconds)


async def race(web: aiohttp.ClientSession, proxies: list[Proxy], case: Case, rounds: int) -> dict[str, float]:
    """The median CPU milliseconds per call of each proxy.

    A proxy is charged for the whole round, so what it puts off, such as a record or a ledger write, counts.
    Paced streams leave the machine mostly idle, so the proxies serve those side by side, at a steady rate.
    """
    teams = [Team(web, proxy, case) for proxy in proxies]
    costs: dict[str, list[float]] = {team.name: [] for team in teams}
    for team in teams:
        await team.begin()
    for _ in range(rounds):
        before = [team.cpu_seconds() for team in teams]
        if case.kind == "paced":
            turns = await asyncio.gather(*(_connected_turn(team, _PACED_SECONDS) for team in teams))
        else:
            turns = [await _connected_turn(team, _TURN_SECONDS) for team in teams]
        for team, start, (connecting, calls) in zip(teams, before, turns, strict=True):
            costs[team.name].append((team.cpu_seconds() - start - connecting) / calls * 1000)
    return {name: statistics.median(each) for name, each in costs.items()}
