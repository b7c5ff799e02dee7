"""Tokens, money and calls, counted together in exact integers."""

from typing import NamedTuple

from boundedrun.api.account import Amounts

UNLIMITED = 10**15


class Amount(NamedTuple):
    tokens: int = 0
    pico: int = 0
    calls: int = 0

    @staticmethod
    def of(stored: Amounts | None) -> "Amount":
        return Amount(stored.tokens, stored.pico_usd, stored.calls) if stored else NOTHING

    def stored(self) -> Amounts:
        return Amounts(tokens=self.tokens, pico_usd=self.pico, calls=self.calls)

    def plus(self, other: "Amount") -> "Amount":
        return Amount(self[0] + other[0], self[1] + other[1], self[2] + other[2])

    def minus(self, other: "Amount") -> "Amount":
        return Amount(self[0] - other[0], self[1] - other[1], self[2] - other[2])

    def within(self, other: "Amount") -> bool:
        return self[0] <= other[0] and self[1] <= other[1] and self[2] <= other[2]

    def at_most(self, other: "Amount") -> "Amount":
        return Amount(*map(min, self, other))

    def at_least(self, other: "Amount") -> "Amount":
        return Amount(*map(max, self, other))

    def beyond(self, other: "Amount") -> "Amount":
        return self.minus(other).at_least(NOTHING)

    def percent(self, share: int) -> "Amount":
        return Amount(*(part * share // 100 for part in self))


NOTHING = Amount()


def total(amounts: list[Amount]) -> Amount:
    return Amount(*map(sum, zip(*amounts, strict=True)))
