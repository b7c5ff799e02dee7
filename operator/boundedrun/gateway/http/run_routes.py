"""The run API: what is left, checkpoints, and the rounds of episodes."""

import asyncio
import hashlib
import json
import re
import secrets
import time
from collections.abc import Callable
from typing import Annotated, TypeVar

import orjson
from aiohttp import web
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from boundedrun.api import units
from boundedrun.api.fields import Json
from boundedrun.api.run import MAX_CHECKPOINT_ITEMS, BoundedRun, Checkpoint
from boundedrun.api.start import MAX_EPISODES, Start
from boundedrun.core.budget import spend
from boundedrun.core.budget.amount import UNLIMITED
from boundedrun.core.handoff import inbox
from boundedrun.core.run import checkpoints, size
from boundedrun.core.start import pause
from boundedrun.gateway import refusals
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.runs.session import WRITES_PER_SECOND, current_start
from boundedrun.kube.errors import ApiError

R = TypeVar("R")

EPISODE_HEADER = "x-boundedrun-episode"

_WAIT_FOR_A_WRITE_SECONDS = 10
_MEMBER = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')
_Texts = Annotated[list[str], Field(max_length=MAX_CHECKPOINT_ITEMS)]
_Step = Annotated[int, Field(ge=-(2**53), le=2**53)] | Annotated[str, Field(max_length=256)]
_DIGESTS: TypeAdapter[list[str]] = TypeAdapter(
    Annotated[list[Annotated[str, Field(max_length=64)]], Field(max_length=32)]
)


class _CheckpointBody(BaseModel, extra="forbid", strict=True):
    step: _Step | None = None
    done: _Texts | None = None
    remaining: _Texts | None = None
    blocker: str | None = None
    state: object = None
    ack: _Texts | None = None


def json_response(body: Json, headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(body=orjson.dumps(body), content_type="application/json", headers=headers)


async def take_turn(caller: Caller) -> None:
    """Paces the requests that an agent can make us send to the API server."""
    wait = caller.writes.reserve(time.monotonic(), _WAIT_FOR_A_WRITE_SECONDS)
    if wait is None:
        raise refusals.too_many(
            f"more than {WRITES_PER_SECOND} checkpoints, rounds and requests about children a second"
        )
    if wait:
        await asyncio.sleep(wait)


async def write_status(caller: Caller, change: Callable[[BoundedRun, Start], R], *, fresh: bool = False) -> R:
    """A write on the agent's behalf: paced, and fenced by its token inside the compare-and-swap."""

    def fenced(run: BoundedRun) -> R:
        start = current_start(run, caller.digest)
        if start is None or start.outcome:
            raise refusals.unauthorized()
        result = change(run, start)
        _check_room(run, caller.run)
        return result

    await take_turn(caller)
    try:
        return await caller.document.update(fenced, fresh=fresh)
    except ApiError:
        raise refusals.ledger_away() from None


async def get_run(caller: Caller, _: bytes) -> web.StreamResponse:
    run, start, local_ledger = caller.run, caller.start, caller.ledger.local_ledger
    if start is None:
        raise refusals.unauthorized()
    status, left = run.status, local_ledger.left.minus(local_ledger.lent)
    seconds_left = status.ledger.wall_seconds - spend.wall_seconds(run, time.time())
    checkpoint = status.checkpoint or Checkpoint()
    answer = {
        "name": run.metadata.name,
        "namespace": run.metadata.namespace,
        "goal": run.spec.goal,
        "roles": run.spec.roles,
        "attempt": start.number,
        "paused": pause.is_paused(run, time.time()),
        "roundsPerEpisode": run.spec.rounds_per_episode,
        "left": {
            "tokens": max(left.tokens, 0),
            "costUSD": units.to_usd(max(left.pico, 0)),
            "calls": None if local_ledger.budget.calls == UNLIMITED else max(left.calls, 0),
            "wallSeconds": round(max(seconds_left, 0), 3),
            "attempts": max(run.spec.budget.attempts - status.spent.attempts, 0),
        },
        "checkpoint": status.checkpoint and _as_sent(checkpoint),
        "verify": status.verify and status.verify.to_json(),
        "inbox": _inbox(run),
    }
    if unread := inbox.undelivered(run, start):
        caller.state.note_inbox_read(unread)
    return json_response(answer, {"ETag": f'"{checkpoint.sequence}"'})


async def get_pause(caller: Caller, _: bytes) -> web.StreamResponse:
    """For whoever asks beside the agent. `get_run` would count the inbox as having reached the agent."""
    run, now = caller.run, time.time()
    return json_response({"paused": pause.is_paused(run, now), "freeze": pause.should_freeze(run, now)})


async def put_checkpoint(caller: Caller, body: bytes) -> web.StreamResponse:
    sent = decode(body, _CheckpointBody.model_validate, "checkpoint", "object")
    expected = _expected_sequence(caller.headers.get("If-Match"))
    new = Checkpoint(
        digest=hashlib.sha256(body).hexdigest()[:16],
        step=0 if sent.step is None else sent.step,
        done=sent.done or [],
        remaining=sent.remaining or [],
        blocker=sent.blocker,
        state=_state_as_sent(body),
    )

    def save(run: BoundedRun, start: Start) -> Json:
        sequence = checkpoints.save(run, start, new, sent.ack or [], expected, time.time())
        inbox.note_read(run, [item.id for item in run.spec.inbox])
        return {"sequence": sequence, "stop": start.stop_heard_at is not None, "inbox": _inbox(run)}

    # A write proves our copy current. An answer that needs no write must be checked by a read instead.
    known = caller.run.status.checkpoint or Checkpoint()
    may_not_write = known.digest == new.digest or expected not in (None, known.sequence)
    try:
        answer = await write_status(caller, save, fresh=may_not_write)
    except checkpoints.Stale as stale:
        message = f"If-Match is {expected}, but the last checkpoint is {stale.sequence}"
        raise refusals.invalid(message, 412, "StaleCheckpoint") from None
    return json_response(answer, {"ETag": f'"{answer["sequence"]}"'})


async def take_round(caller: Caller, name: str) -> Callable[[], None]:
    """Counts a model call as a round of an episode. Call the result if no model answers it."""
    if len(name) > 64 or not name.isprintable():
        raise refusals.invalid(f"{EPISODE_HEADER} must be up to 64 printable characters")
    call_id = secrets.token_hex(6)

    def count(run: BoundedRun, start: Start) -> bool:
        return checkpoints.count_round(run, start, name, call_id, time.time())

    def uncount(run: BoundedRun) -> None:
        if start := current_start(run, caller.digest):
            checkpoints.return_round(start, name, call_id)

    def give_back() -> None:
        caller.ledger.note(call_id, uncount)

    try:
        is_counted = await write_status(caller, count)
    except checkpoints.TooManyEpisodes:
        message = (
            f"a run may have {MAX_EPISODES:,} episodes that are not done; "
            "name the finished ones in a checkpoint's `done` to make room"
        )
        raise refusals.invalid(message, reason="TooManyEpisodes") from None
    except refusals.Refusal as refusal:
        if refusal.reason == "LedgerUnavailable":  # the write may have landed, with its reply lost
            give_back()
        raise
    if not is_counted:
        message = f"episode {name} has used its {caller.run.spec.rounds_per_episode} rounds; the run goes on"
        raise refusals.Refusal(429, "EpisodeExhausted", message, "episode_exhausted")
    return give_back


async def put_baseline(caller: Caller, body: bytes) -> web.StreamResponse:
    """Takes the digests of the protected paths. The first stands, and comes before the agent runs."""
    digests = decode(body, _DIGESTS.validate_python, "baseline", "list of digests")

    def keep_first(run: BoundedRun, _: Start) -> None:
        if run.status.baseline is None and run.spec.verify and len(digests) == len(run.spec.verify.protect):
            run.status.baseline = digests

    await write_status(caller, keep_first)
    return json_response({})


def _check_room(draft: BoundedRun, stored: BoundedRun) -> None:
    needed = size.stored_bytes(draft.to_json())
    if needed > size.MAX_RUN_BYTES and needed > size.stored_bytes(stored.to_json()):
        raise refusals.too_large(
            f"with its spec, checkpoint and episodes the run would take {needed // 1024:,} KiB, "
            f"and may take {size.MAX_RUN_BYTES // 1024:,}; keep large state in the workspace"
        )


def decode(body: bytes, validate: Callable[[object], R], what: str, shape: str) -> R:
    try:
        return validate(json.loads(body.decode("utf-8-sig"), parse_constant=_refuse_constant))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][: 2 if first["loc"][:1] == ("budget",) else 1]))
        cause = f"$.{place}: {first['msg']}" if first["loc"] else f"it must be a JSON {shape}"
        raise refusals.invalid(f"the {what} is not valid: {cause}") from None
    except ValueError as error:
        is_cut = isinstance(error, json.JSONDecodeError) and error.pos == len(error.doc)
        raise refusals.invalid(f"the {what} is not valid: {'it is truncated' if is_cut else error}") from None
    except RecursionError:
        raise refusals.invalid(f"the {what} is nested too deeply") from None


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def _state_as_sent(body: bytes) -> str | None:
    """The text of `state` in a valid checkpoint. Parsed and written again, its numbers could lose digits."""
    text, end, state = body.decode("utf-8-sig"), 0, None
    while member := _MEMBER.match(text, end):
        _, end = json.JSONDecoder().raw_decode(text, member.end())
        if json.loads(member[1]) == "state":
            state = text[member.end() : end]
    return state


def _expected_sequence(header: str | None) -> int | None:
    if header in (None, "*"):
        return None
    number = str(header).strip('" ')
    if not (number.isascii() and number.isdigit() and len(number) < 19):
        raise refusals.invalid("If-Match must be the sequence of the last checkpoint, or 0 if there is none")
    return int(number)


def _as_sent(checkpoint: Checkpoint) -> Json:
    return {
        "sequence": checkpoint.sequence,
        "step": checkpoint.step,
        "done": checkpoint.done,
        "remaining": checkpoint.remaining,
        "blocker": checkpoint.blocker,
        "state": orjson.Fragment(checkpoint.state or "null"),
        "unfinishedEpisodes": checkpoint.unfinished_episodes,
    }


def _inbox(run: BoundedRun) -> list[Json]:
    return [{"id": item.id, "text": item.text} for item in checkpoints.open_items(run)]
