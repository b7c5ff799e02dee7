"""One request, made ready to send to one rung."""

import time
from collections.abc import Mapping

import orjson

from boundedrun.api.ladder_status import Overrun
from boundedrun.core.budget.local_ledger import SMALLEST_CAP
from boundedrun.providers import repairs
from boundedrun.providers.backends.failures import complaint_in
from boundedrun.providers.backends.targets import Target
from boundedrun.providers.bounds.bounded_call import USUAL_CAP, BoundedCall, CallInputs
from boundedrun.providers.caching.misses import is_long_conversation, is_miss
from boundedrun.providers.caching.prompt_cache import PromptCache
from boundedrun.providers.errors import Unfit
from boundedrun.providers.hints import Hints, Stored
from boundedrun.providers.jsonio.lenient import as_object, parsed
from boundedrun.providers.outbound import outbound
from boundedrun.providers.payload import Payload
from boundedrun.providers.pricing.overruns import NO_OVERRUN
from boundedrun.providers.pricing.rates import PICO_PER_MICRO
from boundedrun.providers.protocols.base import Options
from boundedrun.providers.protocols.usage import Usage
from boundedrun.providers.reader import Reader
from boundedrun.providers.request import Request
from boundedrun.providers.translate.rejection import passed_through

__all__ = ["Call", "Hints", "Unfit", "prepare"]


def prepare(
    request: Request,
    target: Target,
    client_headers: Mapping[str, str],
    hints: Hints,
    tokens_left: int,
    pico_left: int,
    now: float | None = None,
    *,
    overrun: Overrun | None = None,
    prompt_cache: bool = False,
) -> "Call":
    """`overrun` is how far the rung has billed past its holds before. Raises Unfit."""
    if target.quirks.unbounded:
        raise Unfit("Unbounded", f"{target.quirks.unbounded}, so its cost has no bound")
    now = time.time() if now is None else now
    overrun = overrun or NO_OVERRUN
    inputs = CallInputs(
        request, target, hints, tokens_left, pico_left, now, overrun, prompt_cache=prompt_cache
    )
    return Call(inputs, client_headers)


class Call(BoundedCall):
    """The protocol says what is sent, and the back end says where and how."""

    def __init__(self, inputs: CallInputs, client_headers: Mapping[str, str]) -> None:
        request, target = inputs.request, inputs.target
        endpoint, learnt = target.endpoint, inputs.hints.limits_of(target)
        self._client_headers = client_headers
        payload, self._translation, lost, rules = outbound(request, target, inputs.hints, client_headers)
        _check_abilities(request, payload, target)
        payload, changed = repairs.mended(payload, learnt, rules)
        protocol, backend = payload.protocol, endpoint.backend
        cap_field = next(iter(protocol.cap_fields), "")
        if len(protocol.cap_fields) > 1:
            stated = learnt.cap_field or endpoint.provider.cap_field
            cap_field = stated or target.quirks.full_cap_field or backend.cap_field
        self._cache = PromptCache(inputs, payload, rules)
        self._is_long = inputs.prompt_cache and is_long_conversation(payload)
        super().__init__(inputs, payload, cap_field, has_own_marks=bool(self._cache.marked))

        self.translated = self._translation is not None
        self.url = endpoint.api_url + backend.route(protocol, target.model, request.stream)
        count_route = backend.count_route(protocol, target.model)
        self.count_url = count_route and endpoint.api_url + count_route
        self.headers = endpoint.authorized(protocol.headers({} if self.translated else client_headers))
        betas = self.headers.get("anthropic-beta", "")
        self._keeps_thinking = repairs.may_think_past_cap(payload, betas, learnt)
        usual = USUAL_CAP if inputs.room or learnt.output_limit else 0
        lowered = [cap_field] if cap_field and self.max_cap and self.max_cap < (request.cap or usual) else []
        self.dropped = (*request.removed, *lost, *changed, *self.dropped, *lowered)

    @property
    def is_changed(self) -> bool:
        """Whether it differs from the client's request in more than its model and a lower cap."""
        has_our_tier = self.target.rung.service_tier is not None
        return self.translated or has_our_tier or not set(self.dropped) <= {self._cap_field}

    def without_marks(self) -> "Call":
        """The same call at the plain price of input, for when only our cache marks make its hold too dear."""
        call = Call(self._inputs._replace(prompt_cache=False), self._client_headers)
        call._narrow(self._own_bound, self._basis)
        return call

    def missed_cache(self, usage: Usage) -> bool | None:
        """None unless this is a turn of a long conversation, on a rung where the cache would save money."""
        if not self._is_long:
            return None
        rates = self._quote.ceiling(usage.input_tokens)
        return is_miss(usage) if self._cache.takes_marks or rates.cache_read < rates.input else None

    def encode(self, cap: int) -> bytes:
        request, settings, protocol = self._inputs.request, dict(self._settings), self._payload.protocol
        cap, backend = self.within_limits(cap), self.target.endpoint.backend
        if (cap != request.cap or self.translated) and not self._keeps_thinking:
            repairs.fit_thinking(settings, cap)
        if backend.is_marketplace:
            rates = self._quote.ceiling(self.input_bound)
            ceiling = {"prompt": rates.input / PICO_PER_MICRO, "completion": rates.output / PICO_PER_MICRO}
            settings["provider"] = as_object(settings.get("provider")) | {"max_price": ceiling}
        if self._payload.survey.unsized and (engine := self.target.quirks.pdf_engine):
            settings["plugins"] = [{"id": "file-parser", "pdf": {"engine": engine}}]
        settings |= self._cache.fields()
        protocol.put_options(settings, Options(self.target.model, request.stream, cap), self._cap_field)
        return self._payload.encode(backend.envelope(protocol, settings, self.headers, self._payload.items))

    def encode_count(self) -> bytes:
        protocol, body = self._payload.protocol, self._payload.body
        counted = {key: body[key] for key in protocol.count_fields if key in body}
        counted["model"] = self.target.model
        return orjson.dumps(self.target.endpoint.backend.count_envelope(protocol, counted, self.headers))

    def reader(self) -> Reader:
        protocol = self._payload.protocol
        return Reader(self.target.endpoint, protocol, self._translation, protocol.hides_usage(self._settings))

    def release(self) -> None:
        """Frees the request, for a call that will not be sent again. Its answer can still be metered."""
        self._inputs.request.release()
        self._payload.release()
        self.uncounted = self._payload.survey

    def remember(self, reader: Reader) -> None:
        usage, hints, target = reader.usage, self._inputs.hints, self.target
        if usage is None or not usage.input_tokens or not reader.finished:
            return
        self._cache.note_answer(usage, reader.tally.stored)
        if self._fingerprint is not None:
            hints.counts.put(self._fingerprint, usage.input_tokens)
        if self._settings.get("store") is not False:
            for at, name in enumerate(reader.tally.stored):
                tokens = usage.output_tokens + (0 if at else usage.input_tokens)
                if name:
                    hints.stored.put(hash(name), Stored(target.endpoint.base_url, target.identity, tokens))

    def repaired(self, status: int, body: bytes, cap: int) -> "Call | None":
        """A call to send instead, if the rejection followed from our choice of model."""
        if status not in (400, 404, 413, 422, 429):
            return None
        inputs, complaint = self._inputs, complaint_in(parsed(body))
        text, sent_cap = " ".join([complaint.text, *complaint.codes]), self.within_limits(cap)
        self._cache.note_rejection(text)
        if (room := repairs.room_left(text, self._payload.estimate())) is None:
            repairs.learn(inputs.hints.limits_of(self.target), text, self._payload, sent_cap, self._cap_field)
        elif SMALLEST_CAP <= room < sent_cap:
            inputs = inputs._replace(room=room)
        try:
            call = Call(inputs, self._client_headers)
        except Unfit:
            return None
        if call._payload.protocol is self._payload.protocol:  # The provider's own count still holds.
            call._narrow(self._own_bound + max(call._payload.size - self._payload.size, 0), self._basis)
        return None if call.encode(cap) == self.encode(cap) else call

    def client_error(self, status: int, body: bytes) -> bytes:
        endpoint = self.target.endpoint
        body = endpoint.backend.rejection(self._payload.protocol, status, endpoint.redact(body))
        if self._translation:
            return self._translation.error(status, body)
        return passed_through(self._payload.protocol.name, status, body)


def _check_abilities(request: Request, payload: Payload, target: Target) -> None:
    if target.rung.tools is False and (payload.tools or payload.body.get("functions")):
        raise Unfit("ToolsUnsupported", "the request offers tools, and the rung takes none")
    if target.rung.images is False and payload.survey.images:
        raise Unfit("ImagesUnsupported", "the request holds images, and the rung takes none")
    if request.cap == 0 and (payload.protocol.least_cap or target.endpoint.backend.free):
        raise Unfit("Unbounded", "this provider may read a cap of 0 as no cap")
