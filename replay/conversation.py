"""Runs recorded tool conversations as BoundedRuns, and exits 1 unless each ledger is the recorded usage."""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from boundedrun.dev import embedded
from boundedrun.dev.handle import DevCluster
from boundedrun.dev.simulator import Simulator
from replay.conversation_picks import Conversation, pick
from replay.recordings import ROUTES, Json, Unreadable, files_in, read
from replay.reported import reported
from replay.rungs import target_for

# Where the maker reports no cost, every token has one price, so that the dollars follow from the usage.
_PICO_USD_PER_TOKEN = 10**6
_PRICE = {f"{part}USDPerMillion": 1 for part in ("input", "output", "cacheRead", "cacheWrite")}
_WAIT_SECONDS = 120


class Spend(NamedTuple):
    calls: int
    tokens: int
    pico_usd: int

    def __str__(self) -> str:
        return f"{self.calls} calls, {self.tokens:,} tokens, ${self.pico_usd / 10**12:.8f}"


class RecordedProvider(Simulator):
    """Gives the recorded answers in turn, on loopback. Probes get the simulator's own answers."""

    def __init__(self, turns: Conversation) -> None:
        super().__init__(key="")
        self.model(turns[0].model)
        self._turns = iter(turns)

    async def handle(self, http: web.BaseRequest) -> web.StreamResponse:
        if http.headers.get("user-agent", "").startswith("boundedrun-probe"):
            return await super().handle(http)
        await http.content.read()
        if (turn := next(self._turns, None)) is None:
            return web.Response(status=500, text="The recording has no more answers.")
        kind = "text/event-stream" if turn.is_stream else "application/json"
        return web.Response(text=turn.body, content_type=kind)


def recorded(turns: Conversation) -> Spend:
    answers = [reported(turn) for turn in turns]
    sizes = [answer.input_tokens + answer.output_tokens for answer in answers]
    costs = (
        size * _PICO_USD_PER_TOKEN if answer.usd is None else round(answer.usd * 10**12)
        for answer, size in zip(answers, sizes, strict=True)
    )
    return Spend(len(turns), sum(sizes), sum(costs))


def play(cluster: DevCluster, folder: Path, name: str, turns: Conversation) -> Json:
    """The status of the conversation's run, once it has ended and its grants are back."""
    script = folder / f"{name}.json"
    script.write_text(json.dumps(list(_requests(turns))))
    with RecordedProvider(turns) as provider:
        cluster.apply(_ladder(name, turns, provider.url), _run(name, script))
        deadline = time.monotonic() + _WAIT_SECONDS
        while not _has_ended(status := _status(cluster, name)) and time.monotonic() < deadline:
            time.sleep(0.5)
        cluster.run_kubectl("delete", "fleetladder", name)  # Its port may go to another program now.
    return status


def _requests(turns: Conversation) -> Iterator[Json]:
    for turn in turns:
        headers = {k: v for k, v in turn.request_headers.items() if k.lower().startswith("anthropic-")}
        yield {"path": f"/v1{ROUTES[str(turn.protocol)]}", "headers": headers, "body": turn.request}


def _ladder(name: str, turns: Conversation, url: str) -> Json:
    protocol = str(turns[0].protocol)
    kind = target_for(turns[0], protocol)[0].endpoint.provider.type
    spec = {
        "providers": [{"name": "recorded", "type": kind, "baseURL": f"{url}/v1", "protocols": [protocol]}],
        "roles": {"worker": [{"provider": "recorded", "model": turns[0].model, "price": _PRICE}]},
    }
    return _manifest("FleetLadder", name, spec)


def _run(name: str, script: Path) -> Json:
    command = [sys.executable, "-I", str(Path(__file__).with_name("conversation_agent.py")), str(script)]
    spec = {
        "goal": "Send the recorded requests",
        "ladder": name,
        "budget": {"tokens": "10M", "costUSD": 100, "wallTime": f"{_WAIT_SECONDS}s", "attempts": 1},
        "template": {"spec": {"containers": [{"name": "agent", "image": "agent", "command": command}]}},
    }
    return _manifest("BoundedRun", name, spec)


def _manifest(kind: str, name: str, spec: Json) -> Json:
    return {"apiVersion": "boundedrun.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def _status(cluster: DevCluster, name: str) -> Json:
    return dict(json.loads(cluster.run_kubectl("get", "boundedrun", name, "-o=json")).get("status", {}))


def _has_ended(status: Json) -> bool:
    return status.get("phase") in ("Succeeded", "Exhausted") and not status["ledger"]["grants"]


def report(turns: Conversation, status: Json) -> bool:
    """Prints both accounts of the conversation, and returns whether they agree."""
    settled, first = status["ledger"]["settled"], turns[0]
    ledger = Spend(settled["calls"], settled["tokens"], settled["picoUSD"])
    agrees = status["phase"] == "Succeeded" and ledger == recorded(turns)
    form = f"{first.protocol}, streamed" if first.is_stream else first.protocol
    print(f"{first.host} {first.model} ({form}): {'equal' if agrees else 'FAULT'}")
    print(f"  source    {first.conversation}")
    print(f"  run       {status['phase']}: {status['message']}")
    print(f"  recorded  {recorded(turns)}")
    print(f"  ledger    {ledger}")
    return agrees


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m replay.conversation", description=__doc__)
    parser.add_argument("path", type=Path, metavar="PATH", help="a file of recordings, or a folder")
    path = parser.parse_args(arguments).path
    try:
        picks = pick(recording for file in files_in(path) for recording in read(file))
    except Unreadable as error:
        parser.error(str(error))
    if not picks:
        parser.error(f"{path} holds no tool conversation of two turns or more")
    for maker in ("OpenAI", "Anthropic", "other"):
        if maker not in picks:
            print(f"No tool conversation to replay for: {maker}")
    with tempfile.TemporaryDirectory(prefix="replay-") as temporary:
        folder = Path(temporary)
        options = embedded.Options(dir=folder / "cluster", working_dir=folder, fsync=False, history=False)
        with embedded.running(options) as cluster:
            verdicts = [
                report(turns, play(cluster, folder, maker.lower(), turns)) for maker, turns in picks.items()
            ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
