"""Metrics, a log line and a span for each dispatch. None of them holds a prompt, an answer or a key."""

import logging
import os
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate

import orjson
from prometheus_client import CollectorRegistry, Counter, Gauge, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from boundedrun.api import units
from boundedrun.api.fields import show_time
from boundedrun.core.budget.amount import NOTHING, Amount
from boundedrun.fleet.probe_counters import ProbeCounters
from boundedrun.gateway.result import CallResult

log = logging.getLogger(__name__)

_SECONDS = (0.01, 0.05, 0.25, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0)
_BOUNDS = (*map(str, _SECONDS), "+Inf")
_RUNG = ("namespace", "role", "provider", "model")

Labels = tuple[str, ...]


@dataclass(slots=True)
class _Totals:
    """What one namespace has had from one rung."""

    outcomes: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    input_tokens: int = 0
    output_tokens: int = 0
    pico: int = 0
    cache_read_tokens: int = 0
    cache_written_tokens: int = 0
    cache_discount_pico: int = 0
    cache_premium_pico: int = 0
    unconfirmed: Amount = NOTHING


class _Timings:
    def __init__(self) -> None:
        self.counts, self.seconds = [0] * len(_BOUNDS), 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(_SECONDS, seconds)] += 1
        self.seconds += seconds


class Telemetry(Collector):
    """Counts in plain numbers: prometheus_client's own metrics check labels and take a lock on each use."""

    def __init__(self, has_namespace: Callable[[str], bool]) -> None:
        self._has_namespace = has_namespace
        self._totals: dict[Labels, _Totals] = defaultdict(_Totals)
        self._fallbacks: dict[Labels, int] = defaultdict(int)
        self._queued: dict[Labels, _Timings] = defaultdict(_Timings)
        self._durations: dict[Labels, _Timings] = defaultdict(_Timings)
        self._trace: Callable[[CallResult, float], None] | None = None
        if spans_are_wanted(os.environ):
            from boundedrun.gateway.observability.tracing import Spans

            self._trace = Spans().record
        self.registry = CollectorRegistry()
        self.registry.register(self)
        self.probes = ProbeCounters(self.registry)
        self.refusals = Counter(
            "boundedrun_refusals", "Requests that the gateway refused.", ["reason"], registry=self.registry
        )
        self.paused_calls = Gauge(
            "boundedrun_paused_calls", "Calls that wait for their run to be extended.", registry=self.registry
        )

    def record(self, result: CallResult, now: float) -> None:
        self._count(result, now)
        sys.stdout.buffer.write(_log_line(result, now))
        sys.stdout.buffer.flush()
        if self._trace:
            self._trace(result, now)

    def _count(self, result: CallResult, now: float) -> None:
        namespace, rung, provider = result.run.namespace, result.rung, result.rung.endpoint.name
        totals = self._totals[namespace, rung.role, provider, rung.model]
        totals.outcomes[result.outcome] += 1
        if result.sent_at is not None:
            totals.input_tokens += result.input_tokens
            totals.output_tokens += result.output_tokens
            totals.pico += result.charge.pico
            totals.cache_read_tokens += result.cache.read_tokens
            totals.cache_written_tokens += result.cache.written_tokens
            totals.cache_discount_pico += result.cache.discount_pico
            totals.cache_premium_pico += result.cache.premium_pico
            if result.estimated:
                totals.unconfirmed = totals.unconfirmed.plus(result.charge)
            self._queued[provider,].observe(result.sent_at - result.began_at)
            self._durations[provider, rung.model].observe(now - result.sent_at)
        if result.skipped and result.served:
            for skip in result.skipped:
                self._fallbacks[namespace, rung.role, skip.label, skip.reason] += 1

    def collect(self) -> Iterator[Metric]:
        for series in (self._totals, self._fallbacks):
            for labels in [labels for labels in series if not self._has_namespace(labels[0])]:
                del series[labels]
        yield GaugeMetricFamily("boundedrun_gateway_up", "1 on every gateway replica.", 1)
        yield from self._counters()
        yield from self._cache_counters()
        yield _histogram(
            "queue_seconds", "The wait for budget and for the provider's limits.", self._queued, "provider"
        )
        yield _histogram(
            "call_seconds", "From sending a call to its answer's end.", self._durations, "provider", "model"
        )

    def _counters(self) -> list[Metric]:
        tokens = _counter("tokens", "Tokens charged.", *_RUNG, "kind")
        cost = _counter("cost_usd", "Dollars charged.", *_RUNG)
        calls = _counter("calls", "Dispatches, by how they ended.", *_RUNG, "outcome")
        unconfirmed_tokens = _counter("unconfirmed_call_tokens", "Tokens charged as a worst case.", *_RUNG)
        unconfirmed_cost = _counter("unconfirmed_call_cost_usd", "Dollars charged as a worst case.", *_RUNG)
        for labels, totals in self._totals.items():
            unconfirmed_tokens.add_metric(labels, totals.unconfirmed.tokens)
            unconfirmed_cost.add_metric(labels, units.to_usd(totals.unconfirmed.pico))
            tokens.add_metric([*labels, "input"], totals.input_tokens)
            tokens.add_metric([*labels, "output"], totals.output_tokens)
            cost.add_metric(labels, units.to_usd(totals.pico))
            for outcome, count in totals.outcomes.items():
                calls.add_metric([*labels, outcome], count)
        meaning = "Rungs passed over by a call that a lower one served."
        fallbacks = _counter("fallbacks", meaning, "namespace", "role", "rung", "reason")
        for labels, count in self._fallbacks.items():
            fallbacks.add_metric(labels, count)
        return [tokens, cost, unconfirmed_tokens, unconfirmed_cost, calls, fallbacks]

    def _cache_counters(self) -> list[Metric]:
        """The net saving can fall, which a counter cannot, so its two sides are counted apart."""
        tokens = _counter("prompt_cache_tokens", "Input tokens that met the prompt cache.", *_RUNG, "kind")
        discount = _counter("prompt_cache_discount_usd", "Dollars saved by reads of the cache.", *_RUNG)
        premium = _counter("prompt_cache_premium_usd", "Extra dollars paid for writes to the cache.", *_RUNG)
        for labels, totals in self._totals.items():
            tokens.add_metric([*labels, "read"], totals.cache_read_tokens)
            tokens.add_metric([*labels, "written"], totals.cache_written_tokens)
            discount.add_metric(labels, units.to_usd(totals.cache_discount_pico))
            premium.add_metric(labels, units.to_usd(totals.cache_premium_pico))
        return [tokens, discount, premium]


def spans_are_wanted(env: Mapping[str, str]) -> bool:
    def otlp(name: str) -> str:
        return env.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or env.get(f"OTEL_EXPORTER_OTLP_{name}", "")

    def word(text: str) -> str:
        return text.strip().lower()

    exporter = word(env.get("OTEL_TRACES_EXPORTER", "")) or ("otlp" if otlp("ENDPOINT") else "none")
    if exporter == "none" or word(env.get("OTEL_SDK_DISABLED", "")) == "true":
        return False
    protocol = word(otlp("PROTOCOL")) or "http/protobuf"
    if "otlp" in map(word, exporter.split(",")) and protocol == "http/protobuf":
        return True
    log.error(
        "no spans are sent: only otlp over http/protobuf is built in, not %s over %s", exporter, protocol
    )
    return False


def _log_line(result: CallResult, now: float) -> bytes:
    rung = result.rung
    line = {
        "time": show_time(now),
        "level": "INFO",
        "message": "dispatch",
        "namespace": result.run.namespace,
        "run": result.run.name,
        "uid": result.run.uid,
        "start": result.start,
        "role": rung.role,
        "provider": rung.endpoint.name,
        "model": rung.model,
        "protocol": result.protocol,
        "outcome": result.outcome,
        "status": result.status,
        "skipped": [{"rung": skip.label, "reason": skip.reason} for skip in result.skipped],
        "translated": result.translated,
        "dropped": result.dropped,
        "inputTokens": result.input_tokens,
        "outputTokens": result.output_tokens,
        "costUSD": units.to_usd(result.charge.pico),
        "cachedInputTokens": result.cache.read_tokens,
        "cacheWriteTokens": result.cache.written_tokens,
        "savedUSD": units.to_usd(result.cache.saved_pico),
        "estimated": result.estimated,
        "seconds": round(now - result.began_at, 4),
    }
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)


def _counter(name: str, meaning: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"boundedrun_{name}", meaning, labels=labels)


def _histogram(name: str, meaning: str, series: Mapping[Labels, _Timings], *labels: str) -> Metric:
    family = HistogramMetricFamily(f"boundedrun_{name}", meaning, labels=labels)
    for values, timings in series.items():
        buckets = list(zip(_BOUNDS, accumulate(timings.counts), strict=True))
        family.add_metric(values, buckets, timings.seconds)
    return family
