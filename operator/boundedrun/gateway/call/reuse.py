"""Answers that a run has already paid for: those to deterministic requests, and those that nobody heard."""

from boundedrun.fleet.rungs import LiveRung
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.limits import cache
from boundedrun.gateway.limits.cache import Answer, Cache
from boundedrun.providers.request import Request

_UNHEARD_SECONDS = 900


class Reuse:
    """For one request."""

    def __init__(self, answers: Cache, caller: Caller, request: Request, role: str) -> None:
        self._answers, self._caller, self._request, self._role = answers, caller, request, role
        self._is_cacheable = request.deterministic and caller.run.spec.cache != "Never"

    def cached(self, now: float) -> Answer | None:
        return self._answers.get(self._key("deterministic"), now) if self._is_cacheable else None

    def unheard(self, now: float) -> Answer | None:
        """The answer to this very request whose client hung up. It is given once."""
        if not self._caller.state.lasting.has_unheard_answers:
            return None
        answer = self._answers.pop(self._key("unheard"))
        return answer if answer and answer.fresh_until > now else None

    @property
    def wants_answer(self) -> bool:
        return self._is_cacheable or self._caller.has_hung_up or self._caller.shares_answer_with is not None

    def keep(self, answer: Answer, rung: LiveRung, now: float, *, is_cut_by_us: bool) -> None:
        """An answer that was cut at a cap of ours is not cached, since that cap may be raised."""
        answer = answer._replace(revision=rung.revision)
        if self._is_cacheable and not is_cut_by_us:
            self._answers.put(self._key("deterministic"), answer)
        if self._caller.shares_answer_with:
            self._caller.shares_answer_with.answer = answer
        if self._caller.has_hung_up:
            self._caller.state.lasting.has_unheard_answers = True
            fresh_until = now + _UNHEARD_SECONDS + self._caller.run.spec.pause  # The retry may be paused.
            self._answers.put(self._key("unheard"), answer._replace(fresh_until=fresh_until))

    def _key(self, purpose: str) -> cache.Key:
        caller, request = self._caller, self._request
        variant = [caller.headers.get(name) for name in ("anthropic-beta", "anthropic-version")]
        # An unheard answer may have been cut by the budget, so it is of no use to a later start.
        start = caller.state.number if purpose == "unheard" else None
        parts = (purpose, start, self._role, request.protocol.name, request.digest, variant)
        return cache.key_of(caller.run.metadata.uid, *parts)
