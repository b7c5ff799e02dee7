"""The most that one call can be billed, and what it costs in the end."""

from typing import NamedTuple
from urllib.parse import unquote

from boundedrun.api.ladder_status import Overrun
from boundedrun.core.budget.amount import Amount
from boundedrun.core.budget.local_ledger import Ask
from boundedrun.providers.backends.targets import Target
from boundedrun.providers.bounds import input_bound
from boundedrun.providers.bounds.quirks import unbounded_setting
from boundedrun.providers.bounds.survey import Survey
from boundedrun.providers.bounds.window import room_for_answer
from boundedrun.providers.errors import Unfit
from boundedrun.providers.hints import Hints
from boundedrun.providers.payload import Payload
from boundedrun.providers.pricing import overruns
from boundedrun.providers.pricing.prices import CacheUse, Quote
from boundedrun.providers.pricing.rates import PICO_PER_MICRO, STANDARD, Caching
from boundedrun.providers.protocols.usage import Usage
from boundedrun.providers.request import Request

USUAL_CAP = 32_000
# Counts are remembered from this many calls before a limit, to be at hand when the loose bound stops fitting.
_CALLS_AHEAD = 16
# Providers round the costs that they report, to a millionth of a dollar at the coarsest.
_ROUNDING_PICO = PICO_PER_MICRO

_BY_BYTES = "a token for each byte, since the provider gave no count"
_BY_MEDIA = "a token for each byte of text, and the most that its images and pages can cost"
_BY_WINDOW = "the model's whole window, since the size of a file or of stored input is unknown"
_BY_MEMORY = "the provider's count of the conversation so far, and a token for each new byte"
_BY_COUNT = "the provider's count, with a margin"


class CallInputs(NamedTuple):
    request: Request
    target: Target
    hints: Hints
    tokens_left: int
    pico_left: int
    now: float
    overrun: Overrun
    room: int | None = None
    """The room for an answer that the provider reported when it rejected this request."""
    prompt_cache: bool = False
    """Whether the gateway may add cache marks or a cache key."""
    wants_standard_tier: bool = False


class BoundedCall:
    """The bill is at most `input_bound` tokens in and `output_bound(cap)` out, at `worst_rates`."""

    def __init__(self, inputs: CallInputs, payload: Payload, cap_field: str, *, has_own_marks: bool) -> None:
        self.target = target = inputs.target
        self._inputs, self._payload, self._cap_field = inputs, payload, cap_field
        self._settings, terms = dict(payload.settings), payload.terms()
        self.has_own_marks = has_own_marks
        """The gateway has added cache marks, so the input is held at the price of a write."""
        if has_own_marks:
            terms = terms._replace(caching=Caching.SHORT)
        if target.price is None:
            raise Unfit("Unpriced", "the model has no price: give the rung one")
        for reference in payload.survey.references:
            _check_allowed(reference, target.endpoint.provider.allowed_prefixes or [])
        self.dropped: tuple[str, ...] = ()
        if (tier := target.rung.service_tier) and payload.protocol.generates:
            if not payload.protocol.has_cheaper_tiers:
                raise Unfit("ProtocolUnsupported", f"{payload.protocol.name} has no {tier} tier")
            field = payload.protocol.tier_field
            self.dropped = (field,) if terms.tier not in ("", tier) else ()
            self._settings[field], terms = tier, terms._replace(tier=tier)
        elif terms.tier and terms.tier not in target.price.sheet(inputs.now):  # That tier has no known price.
            self.dropped = tuple(
                key for key in ("service_tier", "speed", "serviceTier") if self._settings.pop(key, None)
            )
            terms = terms._replace(tier="")
        self._quote = Quote(target.price, terms, inputs.now)
        self._check_bounded(target.price.source)
        self.choices = inputs.request.choices
        self._uncapped = self._output_beyond_cap()
        self._fingerprint: int | None = None
        self._prefix: input_bound.CountedPrefix | None = None
        self._has_recalled = self._is_counted = False
        self._basis = _BY_WINDOW
        self.uncounted = payload.survey
        """What the request holds beyond the start whose count is remembered."""
        self._own_bound, room = self._measure()
        """The input bound, before any overrun widens it."""
        self._narrow(self._own_bound)
        if inputs.wants_standard_tier:
            self.ask_for_standard_tier()
        learnt = inputs.hints.limits_of(target).output_limit
        limits = (target.rung.max_output_tokens, learnt, inputs.room, room)
        self.max_cap = min((limit for limit in limits if limit), default=None)

    @property
    def payload(self) -> Payload:
        return self._payload

    def within_limits(self, cap: int) -> int:
        return min(cap, self.max_cap or cap)

    def ask(self, cap: int) -> Ask:
        """The most that the provider may bill for this call under `cap`."""
        each = Amount(self.choices, self.choices * self.worst_rates[1])
        uncapped = Amount(self._uncapped, self._uncapped * self.worst_rates[1])
        fixed = self.input_charge.plus(uncapped)
        fee = self.target.quirks.fee_pico
        return Ask(fixed, each, self.within_limits(cap), False, self._uncapped, fee, self._basis)

    def output_bound(self, cap: int) -> int:
        return self.choices * self.within_limits(cap) + self._uncapped

    def worst_cost(self, cap: int) -> int:
        return self.input_charge.pico + self.output_bound(cap) * self.worst_rates[1]

    def overrun(self, usage: Usage, cap: int) -> Overrun | None:
        """The rung's overrun, widened to cover this bill. None if the hold covered it."""
        known, wider = self._inputs.overrun, {}
        billed = usage.input_tokens, usage.output_tokens
        held = self.input_bound, self.output_bound(cap)
        if billed[0] > held[0]:
            wider["input_tokens"] = overruns.input_allowance(billed[0], self._own_bound)
        if billed[1] > held[1]:
            allowance = overruns.output_allowance(billed[1], held[1] - known.output_tokens)
            wider["output_tokens"] = max(allowance, known.output_tokens)
        # Rates are judged by the tokens billed, so that a repricing shows before a call fills its hold.
        # Media can have prices of its own, which say nothing of the rates while the hold covers them.
        longest, cost = max(billed[0], held[0]), self.cost(usage) - self.target.quirks.fee_pico
        survey, (rate_in, rate_out) = self._payload.survey, self._worst_rates(longest)
        has_media = survey.images or survey.audio or survey.unsized
        tokens_in, tokens_out = map(max, billed, held) if has_media else billed
        if cost > tokens_in * rate_in + tokens_out * rate_out + _ROUNDING_PICO:
            percent = overruns.price_percent(cost, self._quote.worst_rates(longest), billed, held)
            if percent > known.price_percent:
                wider["price_percent"] = percent
        return known.model_copy(update=wider) if wider else None

    @property
    def input_charge(self) -> Amount:
        """The most that the provider may bill for the prompt alone."""
        pico = self.input_bound * self.worst_rates[0] + self.target.quirks.fee_pico
        return Amount(self.input_bound, pico, 1)

    @property
    def needs_count(self) -> bool:
        """Nothing but the context window bounds the input."""
        return self._basis == _BY_WINDOW

    @property
    def slack(self) -> Amount:
        """The part of the input's hold that rests on no count."""
        prefix = self._prefix
        if self._is_counted or (prefix and prefix.items == len(self._payload.items)):
            return Amount()
        tokens = max(self._own_bound - (prefix.tokens if prefix else 0), 0)
        return Amount(tokens, tokens * self.worst_rates[0])

    def recall(self) -> None:
        """Uses the provider's count of an earlier turn, and has this turn's count remembered."""
        if not self._has_recalled:
            self._narrow(self._recalled_bound(), _BY_MEMORY)

    def take_media(self, measured: Survey) -> None:
        """`measured` is `uncounted`, with some of its media measured."""
        self.uncounted = measured
        self._narrow(self._bound_with(measured), _BY_MEMORY if self._prefix else _BY_MEDIA)

    def take_count(self, bound: int) -> None:
        """`bound` rests on the provider's count of this very request."""
        self._is_counted = True
        self._narrow(bound, _BY_COUNT)
        if self._fingerprint is not None:  # If the call fails, its retry needs no new count.
            self._inputs.hints.counts.put(self._fingerprint, self._own_bound)

    def ask_for_standard_tier(self) -> None:
        """Overrides an account's dearer default, though never a tier that the request itself names."""
        inputs, field = self._inputs, self._payload.protocol.tier_field
        quote = self._quote.at_tier(STANDARD)
        is_cheaper = quote.worst_rates(self.input_bound) != self._quote.worst_rates(self.input_bound)
        is_rejected = field in inputs.hints.limits_of(self.target).repairs
        if is_cheaper and not is_rejected and self._settings.get(field) in (None, "auto"):
            self._inputs, self._quote = inputs._replace(wants_standard_tier=True), quote
            self._settings[field] = "default"
            self.dropped = (*self.dropped, field)
            self._narrow(self._own_bound)

    def _narrow(self, tokens: int | None, basis: str = "") -> None:
        if tokens is not None and tokens < self._own_bound:
            self._own_bound, self._basis = tokens, basis or self._basis
        self.input_bound = self._own_bound + self._inputs.overrun.input_tokens
        self.worst_rates = self._worst_rates(self.input_bound)

    def _worst_rates(self, input_tokens: int) -> tuple[int, int]:
        rate_in, rate_out = self._quote.worst_rates(input_tokens)
        percent = self._inputs.overrun.price_percent
        return overruns.raised_rate(rate_in, percent), overruns.raised_rate(rate_out, percent)

    def cost(self, usage: Usage) -> int:
        # Proxies report a cost of zero for models whose price they do not know.
        if usage.billed_pico or (usage.billed_pico == 0 and self.target.endpoint.backend.is_marketplace):
            return usage.billed_pico
        return self._quote.cost(usage) + self.target.quirks.fee_pico

    def cache_use(self, usage: Usage) -> CacheUse:
        return self._quote.cache_use(usage)

    def _check_bounded(self, price_source: str) -> None:
        if self.target.endpoint.backend.free:
            return
        if setting := unbounded_setting(self._settings):
            raise Unfit("Unbounded", f"{setting}, so its cost has no bound")
        if self._settings.get("audio") and price_source == "Table":
            rates = self._quote.ceiling(0)
            if rates.audio_output == rates.output:
                raise Unfit("Unpriced", "the model's audio output has no price: give the rung one")

    def _output_beyond_cap(self) -> int:
        if not self.choices:
            return 0
        target = self.target
        quirks, reasoning = target.quirks, 0
        if quirks.uncapped_output and self._cap_field != quirks.full_cap_field:
            # A rung may state a lower limit than its model has, as a way to cap its answers.
            reasoning = max(quirks.uncapped_output, target.rung.max_output_tokens or 0)
        return self.choices * (reasoning + quirks.cap_slack) + self._inputs.overrun.output_tokens

    def _measure(self) -> tuple[int, int | None]:
        """The input bound, and the room that the input leaves for the answer."""
        payload, target, hints = self._payload, self.target, self._inputs.hints
        ceiling = target.input_ceiling if payload.protocol.generates else None
        loose = input_bound.loose_bound(payload, payload.survey, target, hints)
        recalled = self._recalled_bound() if loose is None or self._near_a_limit(loose) else None
        tokens = min((each for each in (loose, recalled, ceiling) if each is not None), default=None)
        if recalled is not None and recalled == tokens:
            self._basis = _BY_MEMORY
        elif loose is not None:
            self._basis = _BY_MEDIA if payload.survey.images else _BY_BYTES
        if tokens is None:
            what = payload.survey.unsized or "input that the request refers to"
            raise Unfit("Unbounded", f"{what} is of unknown size: give the rung a contextWindow")
        has_own_cap = self._inputs.request.cap is not None
        return tokens, room_for_answer(payload, target, tokens, self._prefix, has_own_cap=has_own_cap)

    def _recalled_bound(self) -> int | None:
        self._has_recalled = True
        self._fingerprint, self._prefix = input_bound.find_prefix(
            self._payload, self.target, self._inputs.hints
        )
        if self._prefix is None:
            return None
        self.uncounted = input_bound.survey_after(self._payload, self._prefix)
        return self._bound_with(self.uncounted)

    def _bound_with(self, survey: Survey) -> int | None:
        payload, hints = self._payload, self._inputs.hints
        if self._prefix:
            return input_bound.remembered_bound(payload, survey, self.target, hints, self._prefix)
        return input_bound.loose_bound(payload, survey, self.target, hints)

    def _near_a_limit(self, tokens: int) -> bool:
        inputs = self._inputs
        rate_in, rate_out = self._worst_rates(tokens)
        ahead = (tokens + inputs.overrun.input_tokens) * _CALLS_AHEAD
        output = (inputs.request.cap or USUAL_CAP) * self.choices + self._uncapped
        return (
            ahead + output > inputs.tokens_left
            or ahead * rate_in + output * rate_out > inputs.pico_left
            or inputs.target.endpoint.backend.truncates_at is not None
        )


def _check_allowed(reference: str, prefixes: list[str]) -> None:
    """A prefix ends at a slash, so that `gs://logs` does not open `gs://logs-private`."""
    is_under = f"{reference}/".startswith(tuple(f"{prefix.rstrip('/')}/" for prefix in prefixes))
    if not is_under or ".." in unquote(reference).split("/"):
        what = "the request names cloud storage or cached content"
        raise Unfit("StorageNotAllowed", f"{what} outside the provider's allowedPrefixes")
