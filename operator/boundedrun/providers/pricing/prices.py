"""What a rung charges: at worst before a call, and exactly after it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from genai_prices.types import ModelInfo

from boundedrun.api.ladder import RungPrice
from boundedrun.api.ladder_status import PriceInForce
from boundedrun.providers.backends.base import Backend
from boundedrun.providers.bounds.quirks import Quirks
from boundedrun.providers.pricing import table
from boundedrun.providers.pricing.rates import (
    PICO_PER_MICRO,
    STANDARD,
    Caching,
    Rates,
    Sheet,
    dearest,
    long_write_rate,
    per_token,
    scaled,
    scaled_sheet,
    step_for,
)
from boundedrun.providers.protocols.usage import Usage

_SLOT_SECONDS = 900
_CACHE_WRITE_PERCENT = 125
_REGIONAL_PERCENT = 110


class Terms(NamedTuple):
    """What a request says that bears on its rates. An empty tier or region leaves it to the account."""

    tier: str = ""
    region: str = ""
    caching: Caching = Caching.NONE
    audio: bool = False


class CacheUse(NamedTuple):
    """What the provider's prompt cache did for one call, against the same call with nothing cached."""

    read_tokens: int = 0
    written_tokens: int = 0
    discount_pico: int = 0
    premium_pico: int = 0
    read_pico: int = 0
    """What the tokens that were read from it cost."""

    @property
    def saved_pico(self) -> int:
        return self.discount_pico - self.premium_pico


NO_CACHE_USE = CacheUse()


@dataclass(frozen=True)
class Price:
    source: str
    sheet_in: Callable[[int], Sheet]
    """The rates for calls that start in a given quarter of an hour."""
    caches_unasked: bool = False
    account_premiums: tuple[str, ...] = ()
    tier: str = STANDARD
    """The dearest tier that may serve a call which asks for no premium."""

    def sheet(self, now: float) -> Sheet:
        return self.sheet_in(int(now // _SLOT_SECONDS))

    def held_at(self, tier: str) -> "Price":
        """For a rung whose provider serves every call at `tier` or refuses it."""
        return replace(self, tier=tier) if tier in self.sheet(time.time()) else self

    def in_force(self, now: float | None = None) -> PriceInForce:
        rates = self.sheet(time.time() if now is None else now)[self.tier][0][1]
        return PriceInForce(
            input_usd_per_million=rates.input / PICO_PER_MICRO,
            output_usd_per_million=rates.output / PICO_PER_MICRO,
            source=self.source,
        )


class Quote:
    """A price as it applies to one request."""

    def __init__(self, price: Price, terms: Terms, now: float) -> None:
        self._price = price
        self._sheet = price.sheet(now)
        self._terms = terms
        self._regional = terms.region == "us" or (not terms.region and "us" in price.account_premiums)
        self._now = now
        self._worst_rates: dict[int, tuple[int, int]] = {}

    def at_tier(self, tier: str) -> "Quote":
        return Quote(self._price, self._terms._replace(tier=tier), self._now)

    def ceiling(self, input_bound: int) -> Rates:
        """The dearest of each rate that the request can meet."""
        tiers = (self._terms.tier,) if self._terms.tier else self._price.account_premiums
        steps = [step for tier in (self._price.tier, *tiers) for step in self._sheet.get(tier, ())]
        return dearest([rates for above, rates in steps if not above or input_bound > above])

    def worst_rates(self, input_bound: int) -> tuple[int, int]:
        if input_bound not in self._worst_rates:  # A call asks several times, and its bound seldom changes.
            self._worst_rates[input_bound] = self._worst_of(self.ceiling(input_bound))
        return self._worst_rates[input_bound]

    def _worst_of(self, rates: Rates) -> tuple[int, int]:
        terms = self._terms
        rate_in, rate_out = max(rates.input, rates.cache_read), rates.output
        if terms.caching or self._price.caches_unasked:
            rate_in = max(rate_in, rates.cache_write)
        if terms.caching is Caching.LONG:
            rate_in = max(rate_in, rates.long_cache_write)
        if terms.audio:
            rate_in, rate_out = max(rate_in, rates.audio_input), max(rate_out, rates.audio_output)
        percent = _REGIONAL_PERCENT if self._regional else 100
        return scaled(rate_in, percent), scaled(rate_out, percent)

    def cost(self, usage: Usage) -> int:
        cost = self._at_rates(usage, self._rates_for(usage))
        if self._regional and (usage.region or self._terms.region) == "us":
            return scaled(cost, _REGIONAL_PERCENT)
        return cost

    def cache_use(self, usage: Usage) -> CacheUse:
        read, written = usage.cache_read, usage.cache_write
        if not read and not written:
            return NO_CACHE_USE
        cost = self.cost(usage)
        discount = read and self.cost(usage._replace(cache_read=0)) - cost
        premium = written and cost - self.cost(usage._replace(cache_write=0, long_cache_write=0))
        read_pico = min(read * self._rates_for(usage).cache_read, cost)
        return CacheUse(read, written, max(discount, 0), max(premium, 0), read_pico)

    def _rates_for(self, usage: Usage) -> Rates:
        asked = self._terms.tier
        if usage.tier == "priority" and asked == "fast":  # OpenAI reports the one as the other.
            tiers = [asked]
        else:
            tiers = [STANDARD, asked] if asked and not usage.tier else [usage.tier or STANDARD]
        standard = self._sheet[STANDARD]
        return dearest([step_for(self._sheet.get(tier, standard), usage.input_tokens) for tier in tiers])

    def _at_rates(self, usage: Usage, rates: Rates) -> int:
        long = usage.long_cache_write
        if long is None:
            long = usage.cache_write if self._terms.caching is Caching.LONG else 0
        uncached = usage.input_tokens - usage.cache_read - usage.cache_write
        return (
            uncached * rates.input
            + usage.cache_read * rates.cache_read
            + (usage.cache_write - long) * rates.cache_write
            + long * rates.long_cache_write
            + usage.audio_input * max(rates.audio_input - rates.input, 0)
            + (usage.output_tokens - usage.audio_output) * rates.output
            + usage.audio_output * rates.audio_output
        )


def price_of(
    stated: RungPrice | None, backend: Backend, entry: ModelInfo | None, quirks: Quirks, family: str
) -> Price | None:
    # Claude writes to its cache only where a request says so.
    may_cache = "claude" not in (family, backend.family)
    unasked = may_cache and (table.bills_cache_writes(entry) if entry else backend.caches_unasked)
    if stated:
        unasked = unasked or (may_cache and stated.cache_write_usd_per_million is not None)
        return _flat("Rung", _stated_rates(stated, "gpt" if backend.caches_unasked else family), unasked)
    if backend.free:
        return _flat("Local", Rates(0, 0, 0, 0, 0, 0, 0), caches_unasked=False)
    if entry is None or quirks.unbounded or not table.is_meterable(entry):
        return None

    @lru_cache(maxsize=2)
    def sheet_in(slot: int) -> Sheet:
        # A call may end in the next slot, and a provider may price it by either end.
        listed = table.sheet_over(entry, family, [slot * _SLOT_SECONDS, (slot + 1) * _SLOT_SECONDS])
        return scaled_sheet(listed, quirks.price_percent)

    premiums = tuple(each for each in backend.account_premiums if each != "us" or quirks.has_us_premium)
    return Price("Table", sheet_in, unasked, premiums)


def _flat(source: str, rates: Rates, caches_unasked: bool) -> Price:
    sheet: Sheet = {STANDARD: ((0, rates),)}
    return Price(source, lambda _slot: sheet, caches_unasked)


def _stated_rates(stated: RungPrice, family: str) -> Rates:
    rate_in, rate_out = per_token(stated.input_usd_per_million), per_token(stated.output_usd_per_million)
    read, write = stated.cache_read_usd_per_million, stated.cache_write_usd_per_million
    rate_read = rate_in if read is None else per_token(read)
    rate_write = scaled(rate_in, _CACHE_WRITE_PERCENT) if write is None else per_token(write)
    return Rates(
        rate_in, rate_out, rate_read, rate_write, long_write_rate(rate_write, family), rate_in, rate_out
    )
