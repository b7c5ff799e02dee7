"""What all calls on a replica share."""

from dataclasses import dataclass, field

import aiohttp
from aiohttp import web

from boundedrun.fleet.health import RungHealth
from boundedrun.fleet.live_ladders import Fleet
from boundedrun.gateway.call.breaker import Breaker
from boundedrun.gateway.call.gathering import Gathering
from boundedrun.gateway.call.pdf_reader import PdfReader
from boundedrun.gateway.limits.cache import Cache
from boundedrun.gateway.limits.paused_calls import PausedCalls
from boundedrun.gateway.limits.throttle import Throttles
from boundedrun.gateway.observability.telemetry import Telemetry
from boundedrun.gateway.recording.recorder import Recorder
from boundedrun.gateway.refusals import Refusal
from boundedrun.providers.protocols import Protocol


@dataclass(frozen=True)
class Services:
    fleet: Fleet
    health: RungHealth
    breaker: Breaker
    throttles: Throttles
    cache: Cache
    paused_calls: PausedCalls
    telemetry: Telemetry
    recorder: Recorder | None
    """None if there is no history service."""
    pooled_client: aiohttp.ClientSession
    unpooled_client: aiohttp.ClientSession
    """Opens a new connection for each request."""
    pdf_reader: PdfReader = field(default_factory=PdfReader, init=False)
    gathering: Gathering = field(default_factory=Gathering, init=False)

    def refuse(self, refusal: Refusal, protocol: Protocol, user_agent: str = "") -> web.Response:
        self.telemetry.refusals.labels(refusal.reason).inc()
        return refusal.response(protocol, user_agent)
