"""Finds the run that a token belongs to."""

import asyncio
import itertools
import logging
import random
import time
from collections import Counter
from collections.abc import Callable

from cachetools import LRUCache
from pydantic import ValidationError

from boundedrun.api.fields import Json
from boundedrun.api.start import Limit
from boundedrun.core.backoff import Backoff
from boundedrun.core.ratelimit.token_bucket import Bucket
from boundedrun.core.start import last_calls, tokens
from boundedrun.core.start.tokens import Bearer
from boundedrun.gateway import refusals
from boundedrun.gateway.limits.memory import Memory
from boundedrun.gateway.runs.ledger_writer import OUTAGE_PATIENCE_SECONDS
from boundedrun.gateway.runs.session import Session, current_start
from boundedrun.gateway.runs.start_state import Lasting
from boundedrun.kube.client import Kube
from boundedrun.kube.documents import run_status
from boundedrun.kube.errors import ApiError
from boundedrun.kube.informer import Informer, is_newer
from boundedrun.kube.records import Records
from boundedrun.kube.resources import RUNS
from boundedrun.runtime.heartbeat import Reported
from boundedrun.runtime.tasks import Tasks

log = logging.getLogger(__name__)

_FORGET_AFTER_SECONDS = 1800
_CLOSE_SECONDS = 10
_MOST_READS = 1024
_READ_AGAIN = Backoff(first=0.5, longest=4)


def _token_hash(raw: Json) -> str | None:
    found: str | None = raw.get("status", {}).get("start", {}).get("tokenHash")
    return found


def _slim(raw: Json) -> Json | None:
    """A run that never calls this replica costs it a few hundred bytes, and a finished one nothing."""
    if digest := _token_hash(raw):
        metadata = {key: raw["metadata"][key] for key in ("name", "namespace", "uid", "resourceVersion")}
        return {"metadata": metadata, "tokenHash": digest}
    return None


class Sessions:
    def __init__(
        self,
        kube: Kube,
        records: Records,
        tasks: Tasks,
        memory: Memory,
        replica: str,
        on_change: Callable[[Session], None],
        on_exit: Callable[[], None],
        on_forget: Callable[[str], None],
    ) -> None:
        self.informer = Informer(kube, RUNS, self._on_run, slim=_slim)
        self.kube, self._records, self._tasks, self._replica = kube, records, tasks, replica
        self._on_change, self._on_exit, self._on_forget = on_change, on_exit, on_forget
        self._memory = memory
        self._missed_at: dict[Bearer, float] = {}
        """When the last call began that gave up waiting for its token to be checked."""
        self._exited: set[str] = set()
        """The runs whose agent has exited, and whose outcome waits for every replica's report."""
        self._spending: set[str] = set()
        """The runs of which any replica holds a grant."""
        self._by_uid: dict[str, Session] = {}
        self._lasting: LRUCache[str, Lasting] = LRUCache(maxsize=4096)
        """Of forgotten runs, so that an agent whose turns are far apart is still caught in its loop."""
        self._reads: dict[Bearer, asyncio.Task[None]] = {}
        self._waiting: Counter[Bearer] = Counter()
        """The requests that wait for a read. They wake a moment after it ends."""
        self._unknown_reads = Bucket(per_second=20, burst=40)
        self._dead_tokens: LRUCache[str, bool] = LRUCache(maxsize=4096)

    async def authenticate(self, token: str, *, is_call: bool) -> tuple[Session, str]:
        """The token's session, and its digest. With `is_call`, a refusal counts against success."""
        bearer = tokens.read(token)
        if bearer is None:
            raise refusals.unauthorized()
        session = self._find(bearer)
        if session is None and bearer.digest not in self._dead_tokens:
            await self._await_read(bearer, is_call)
            session = self._find(bearer)
            if session is None and bearer.digest not in self._dead_tokens:
                raise refusals.ledger_away()
        if session is None:
            raise refusals.unauthorized()
        return session, bearer.digest

    def reported(self) -> Reported:
        reading = self._being_read()
        owing = (uid for uid in self._exited if uid in reading or self._has_more_to_write(uid))
        return Reported(self.informer.version, frozenset(owing))

    async def sweep(self) -> None:
        while True:
            await asyncio.sleep(5)
            self.forget_idle(asyncio.get_running_loop().time())

    def forget_idle(self, now: float) -> None:
        reading = self._being_read()  # A new session looks idle until the request that it is for has woken.
        for uid, session in list(self._by_uid.items()):
            is_done = (
                now - session.ledger.used_at > _FORGET_AFTER_SECONDS
                or session.document.value.status.phase == "Succeeded"
                or self._memory.has_too_many_sessions
            )
            keeps_summary = session.may_owe_summary and not self._memory.has_far_too_many_sessions
            if is_done and not (session.is_in_use or uid in reading or keeps_summary):
                self._forget(uid)
                if session.document.value.status.open_start:
                    self._lasting[uid] = session.start_state.lasting

    async def close(self) -> None:
        """Returns every grant, so that a clean stop leaves no spend unconfirmed."""
        if closing := [self._tasks.spawn(session.ledger.close()) for session in self._by_uid.values()]:
            await asyncio.wait(closing, timeout=_CLOSE_SECONDS + len(closing) / 50)

    def _find(self, bearer: Bearer) -> Session | None:
        session = self._by_uid.get(bearer.uid)
        return session if session and current_start(session.document.value, bearer.digest) else None

    def _being_read(self) -> set[str]:
        return {bearer.uid for bearer in (*self._reads, *self._waiting)}

    def _has_more_to_write(self, uid: str) -> bool:
        session = self._by_uid.get(uid)
        return session is not None and bool(session.start_state.open_calls or session.ledger.has_unwritten)

    def _forget(self, uid: str) -> None:
        if session := self._by_uid.pop(uid, None):
            session.document.is_gone = True
            self._on_forget(uid)
            self._memory.forget_session(uid)

    async def _await_read(self, bearer: Bearer, is_call: bool) -> None:
        """Our watch may lag behind a new start, so we read the run of an unknown token, within a rate."""
        if bearer not in self._reads:
            is_known = self.informer.objects.get(bearer.key, {}).get("tokenHash") == bearer.digest
            wait = 0 if is_known else self._unknown_reads.reserve(time.monotonic(), patience=1)
            if wait is None or (not is_known and len(self._reads) >= _MOST_READS):
                raise refusals.too_many("too many unknown tokens")
            self._reads[bearer] = self._tasks.spawn(self._read(bearer, wait))
        read, began_at = self._reads[bearer], time.time()
        self._waiting[bearer] += 1
        has_waited_it_out = False
        try:
            has_waited_it_out = bool((await asyncio.wait([read], timeout=OUTAGE_PATIENCE_SECONDS))[0])
        finally:
            self._waiting[bearer] -= 1
            if not self._waiting[bearer]:
                del self._waiting[bearer]
            if is_call and not has_waited_it_out:
                self._missed_at[bearer] = began_at
                if read.done():  # the call was cancelled just as the read ended
                    self._note_missed(bearer, self._missed_at.pop(bearer))

    async def _read(self, bearer: Bearer, wait: float) -> None:
        """Goes on until the API server answers, since a call that gave up meanwhile must get into status."""
        try:
            await asyncio.sleep(wait)
            raw = await self._fetch(bearer)
        finally:
            del self._reads[bearer]
            missed_at = self._missed_at.pop(bearer, None)
        if raw is None or _token_hash(raw) != bearer.digest:
            self._dead_tokens[bearer.digest] = True  # a real token's hash is stored before its pod is made
        elif bearer.uid in self._by_uid:
            self._on_run(raw, gone=False)
        else:
            document, lasting = run_status(self.kube, raw), self._lasting.pop(bearer.uid, None)
            self._by_uid[bearer.uid] = Session(
                document, self._replica, self._records, self._tasks, self._spending, self._on_change, lasting
            )
            self._memory.count_session(bearer.uid, raw)
        self._note_missed(bearer, missed_at)

    def _note_missed(self, bearer: Bearer, missed_at: float | None) -> None:
        if missed_at and (found := self._find(bearer)):
            refusal = refusals.ledger_away()
            why = Limit(reason=refusal.reason, message=str(refusal), at=missed_at)
            found.start_state.note_unserved(last_calls.NO_ROLE, why)

    async def _fetch(self, bearer: Bearer) -> Json | None:
        for failures in itertools.count(1):
            try:
                raw = await self.kube.get(RUNS, *bearer.key)
                # A change that the watch brought during the read had no session to go to.
                while raw and (watched := self.informer.objects.get(bearer.key)) and is_newer(watched, raw):
                    raw = await self.kube.get(RUNS, *bearer.key)
                return raw
            except ApiError as error:
                log.warning("a token could not be checked: %s", error)
                if error.status in (400, 422):  # it names no object that could exist
                    break
            await asyncio.sleep(_READ_AGAIN.after(failures, random.random()))
        return None

    def _on_run(self, raw: Json, gone: bool) -> None:
        uid, start = raw["metadata"]["uid"], raw.get("status", {}).get("start", {})
        if not gone and raw.get("status", {}).get("ledger", {}).get("grants"):
            self._spending.add(uid)
        else:
            self._spending.discard(uid)
        if not gone and "exitedAt" in start and "outcome" not in start:
            self._exited.add(uid)
            self._on_exit()
        else:
            self._exited.discard(uid)
        if gone:
            self._forget(uid)
        elif session := self._by_uid.get(uid):
            try:
                session.document.offer(raw)
                self._memory.count_session(uid, raw)
            except ValidationError:
                log.exception("BoundedRun %s cannot be read; its calls are refused", raw["metadata"]["name"])
                self._forget(uid)
