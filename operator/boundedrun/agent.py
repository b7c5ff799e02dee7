"""For loops that checkpoint. It needs only httpx, so this one file can be copied into any image.

from boundedrun.agent import Run

with Run() as run:
    for step in range(run.last.step, 10):
        work(step)
        if run.checkpoint(step=step + 1).stop:
            break
"""

import asyncio
import os
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import quote

import httpx

__all__ = [
    "AsyncRun",
    "BoundedRunError",
    "Checkpoint",
    "Child",
    "EpisodeExhausted",
    "Exhausted",
    "Fenced",
    "InboxItem",
    "Info",
    "Left",
    "Receipt",
    "Rejected",
    "Run",
    "Stale",
    "Unavailable",
    "episode",
    "explain",
]

_WAITS = (0.25, 0.5, 1, 2, 4, 8, 8)
_TIMEOUT = 30


class BoundedRunError(Exception):
    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class Exhausted(BoundedRunError):
    """The run may make no more calls. Checkpoint, and exit."""


class EpisodeExhausted(BoundedRunError):
    """This episode has used its rounds. The run goes on."""


class Fenced(BoundedRunError):
    """This pod is no longer the run's current one. Exit."""


class Stale(BoundedRunError):
    """Someone else has checkpointed since this client last read or wrote."""


class Rejected(BoundedRunError):
    """The request was malformed or too large. The last good checkpoint stands."""


class Unavailable(BoundedRunError):
    """The gateway, its ledger or every rung is unavailable for now."""


@dataclass(frozen=True)
class Checkpoint:
    sequence: int = 0
    """0 if there is none yet."""
    step: Any = 0
    done: list[str] = field(default_factory=list)
    remaining: list[str] = field(default_factory=list)
    blocker: str | None = None
    state: Any = None
    unfinished_episodes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class InboxItem:
    id: str
    text: str


@dataclass(frozen=True)
class Left:
    tokens: int
    cost_usd: float
    calls: int | None
    wall_seconds: float
    attempts: int


@dataclass(frozen=True)
class Info:
    goal: str
    attempt: int
    rounds_per_episode: int
    left: Left
    checkpoint: Checkpoint
    verify_output: str | None
    """The output of the last exit check, if it failed."""
    inbox: list[InboxItem]


@dataclass(frozen=True)
class Receipt:
    """The answer to a checkpoint, which has been stored durably."""

    sequence: int
    stop: bool
    """The run is suspended or exhausted, or its pod is being evicted. This is the safe point: exit now."""
    inbox: list[InboxItem]
    """Comes again with each checkpoint until it is named in `ack`."""


@dataclass(frozen=True)
class Child:
    name: str
    run: str
    """The name of its BoundedRun."""
    phase: str
    reason: str
    message: str
    ended: bool
    """Whether it has succeeded, or is exhausted or stopped and will stay so."""
    result: str | None
    """What it wrote to the file `$BOUNDEDRUN_RESULT`."""
    done: list[str]
    remaining: list[str]
    """From its handoff, if it did not finish."""
    tokens: int
    cost_usd: float
    calls: int

    @property
    def succeeded(self) -> bool:
        return self.phase == "Succeeded"


def episode(name: str) -> dict[str, str]:
    """Headers that count a model call as a round of this episode: `extra_headers=episode("fix-parser")`."""
    return {"x-boundedrun-episode": name}


def explain(error: Exception) -> BoundedRunError | None:
    """The typed form of an SDK's error, if it was the gateway that refused the call."""
    response = getattr(error, "response", None)
    return _error(response) if response is not None and "x-boundedrun-reason" in response.headers else None


def _error(response: Any) -> BoundedRunError:
    reason, status = response.headers.get("x-boundedrun-reason", ""), response.status_code
    message = response.json()["error"]["message"] if reason else f"the gateway answered {status}"
    if status >= 500 or response.headers.get("x-should-retry") == "true":
        return Unavailable(message, reason)
    if reason == "EpisodeExhausted":
        return EpisodeExhausted(message, reason)
    return {401: Fenced, 412: Stale, 429: Exhausted}.get(status, Rejected)(message, reason)


def _wait_after(failure: httpx.HTTPError, waits: Iterator[float]) -> float:
    """The wait before the next try. Raises if there is to be none. Every request is safe to repeat."""
    answer = getattr(failure, "response", None)
    error = _error(answer) if answer else Unavailable(f"the gateway did not answer: {failure!r}")
    if not (isinstance(error, Unavailable) and (wait := next(waits, None))):
        raise error
    return wait * random.uniform(1, 1.25)


class _Client:
    last: Checkpoint
    """The checkpoint that this client last read or wrote."""
    info: Info
    """What the last `read` returned. Entering the `with` block reads once."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        url, token = url or os.environ.get("BOUNDEDRUN_URL"), token or os.environ.get("BOUNDEDRUN_TOKEN")
        if not (url and token):
            raise BoundedRunError("BOUNDEDRUN_URL and BOUNDEDRUN_TOKEN are not set: this is not a run's pod")
        self._options: dict[str, Any] = {
            "base_url": url,
            "headers": {"Authorization": f"Bearer {token}"},
            "timeout": _TIMEOUT,
            "verify": url.startswith("https"),  # loading the CAs is most of this client's start-up
        }

    def _took_info(self, body: dict[str, Any]) -> Info:
        left, check = body["left"], body["verify"]
        self.last = Checkpoint()
        if stored := body["checkpoint"]:
            names = ("sequence", "step", "done", "remaining", "blocker", "state", "unfinishedEpisodes")
            self.last = Checkpoint(*(stored[name] for name in names))
        self.info = Info(
            goal=body["goal"],
            attempt=body["attempt"],
            rounds_per_episode=body["roundsPerEpisode"],
            left=Left(left["tokens"], left["costUSD"], left["calls"], left["wallSeconds"], left["attempts"]),
            checkpoint=self.last,
            verify_output=check["output"] if check and not check["passed"] else None,
            inbox=_items(body),
        )
        return self.info

    def _checkpoint_request(self, **body: Any) -> dict[str, Any]:
        for name in ("done", "remaining", "ack"):
            if isinstance(body[name], str):
                raise Rejected(f"`{name}` must be a list of strings, not one string")
            body[name] = list(body[name])
        return {"json": body, "headers": {"If-Match": str(self.last.sequence)}}

    def _took_receipt(self, request: dict[str, Any], body: dict[str, Any]) -> Receipt:
        sent = {name: value for name, value in request["json"].items() if name != "ack"}
        unfinished = [name for name in self.last.unfinished_episodes if name not in sent["done"]]
        self.last = Checkpoint(sequence=body["sequence"], unfinished_episodes=unfinished, **sent)
        return Receipt(body["sequence"], body["stop"], _items(body))


def _items(body: dict[str, Any]) -> list[InboxItem]:
    return [InboxItem(item["id"], item["text"]) for item in body["inbox"]]


def _child(body: dict[str, Any]) -> Child:
    names, spent = (
        ("name", "run", "phase", "reason", "message", "ended", "result", "done", "remaining"),
        body["spent"],
    )
    return Child(
        **{name: body[name] for name in names},
        tokens=spent["tokens"],
        cost_usd=spent["costUSD"],
        calls=spent["calls"],
    )


def _child_request(
    name: str, goal: str, env: Mapping[str, str] | None, roles: Sequence[str] | None, **budget: float | None
) -> dict[str, Any]:
    if isinstance(roles, str):
        raise Rejected("`roles` must be a list of strings, not one string")
    given = {key: limit for key, limit in budget.items() if limit is not None}
    chosen = None if roles is None else list(roles)
    return {"name": name, "goal": goal, "budget": given, "env": dict(env or {}), "roles": chosen}


def _polls() -> Iterator[float]:
    yield from (0.1, 0.2, 0.4, 0.8)
    while True:
        yield random.uniform(1, 2)


class Run(_Client):
    def __enter__(self) -> Self:
        self._http = httpx.Client(**self._options)
        try:
            self.read()
        except BaseException:
            self._http.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def read(self) -> Info:
        return self._took_info(self.request("GET", "/run"))

    def checkpoint(
        self,
        step: int | str = 0,
        *,
        done: Sequence[str] = (),
        remaining: Sequence[str] = (),
        blocker: str | None = None,
        state: Any = None,
        ack: Sequence[str] = (),
    ) -> Receipt:
        """Replaces the whole checkpoint, and returns once it is durable. `ack` names finished items."""
        request = self._checkpoint_request(
            step=step, done=done, remaining=remaining, blocker=blocker, state=state, ack=ack
        )
        return self._took_receipt(request, self.request("PUT", "/run/checkpoint", **request))

    def start_child(
        self,
        name: str,
        goal: str = "",
        *,
        cost_usd: float,
        tokens: int | None = None,
        calls: int | None = None,
        wall_seconds: float | None = None,
        attempts: int | None = None,
        env: Mapping[str, str] | None = None,
        roles: Sequence[str] | None = None,
    ) -> Child:
        """Runs this pod again on part of this budget. Asking twice finds the same child."""
        budget = {"costUSD": cost_usd, "tokens": tokens, "calls": calls, "wallTime": wall_seconds}
        body = _child_request(name, goal, env, roles, **budget, attempts=attempts)
        return _child(self.request("POST", "/run/children", json=body))

    def child(self, name: str) -> Child:
        return _child(self.request("GET", f"/run/children/{quote(name, safe='')}"))

    def wait_for(self, name: str) -> Child:
        """Returns once the child has ended, whether or not it succeeded."""
        polls = _polls()
        while not (child := self.child(name)).ended:
            time.sleep(next(polls))
        return child

    def request(self, method: str, path: str, **options: Any) -> Any:
        waits = iter(_WAITS)
        while True:
            try:
                return self._http.request(method, path, **options).raise_for_status().json()
            except (httpx.TransportError, httpx.HTTPStatusError) as failure:
                time.sleep(_wait_after(failure, waits))


class AsyncRun(_Client):
    """`Run`, for asyncio."""

    async def __aenter__(self) -> Self:
        self._http = httpx.AsyncClient(**self._options)
        try:
            await self.read()
        except BaseException:
            await self._http.aclose()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def read(self) -> Info:
        return self._took_info(await self.request("GET", "/run"))

    async def checkpoint(
        self,
        step: int | str = 0,
        *,
        done: Sequence[str] = (),
        remaining: Sequence[str] = (),
        blocker: str | None = None,
        state: Any = None,
        ack: Sequence[str] = (),
    ) -> Receipt:
        request = self._checkpoint_request(
            step=step, done=done, remaining=remaining, blocker=blocker, state=state, ack=ack
        )
        return self._took_receipt(request, await self.request("PUT", "/run/checkpoint", **request))

    async def start_child(
        self,
        name: str,
        goal: str = "",
        *,
        cost_usd: float,
        tokens: int | None = None,
        calls: int | None = None,
        wall_seconds: float | None = None,
        attempts: int | None = None,
        env: Mapping[str, str] | None = None,
        roles: Sequence[str] | None = None,
    ) -> Child:
        budget = {"costUSD": cost_usd, "tokens": tokens, "calls": calls, "wallTime": wall_seconds}
        body = _child_request(name, goal, env, roles, **budget, attempts=attempts)
        return _child(await self.request("POST", "/run/children", json=body))

    async def child(self, name: str) -> Child:
        return _child(await self.request("GET", f"/run/children/{quote(name, safe='')}"))

    async def wait_for(self, name: str) -> Child:
        polls = _polls()
        while not (child := await self.child(name)).ended:
            await asyncio.sleep(next(polls))
        return child

    async def request(self, method: str, path: str, **options: Any) -> Any:
        waits = iter(_WAITS)
        while True:
            try:
                response = await self._http.request(method, path, **options)
                return response.raise_for_status().json()
            except (httpx.TransportError, httpx.HTTPStatusError) as failure:
                await asyncio.sleep(_wait_after(failure, waits))
