"""Starts one gateway replica, and drains it on SIGTERM."""

import asyncio
import secrets
import ssl
from dataclasses import dataclass

import aiohttp
from aiohttp import web

from boundedrun.fleet.health import RungHealth
from boundedrun.fleet.live_ladders import Fleet
from boundedrun.gateway import inbound, summary
from boundedrun.gateway.call.breaker import Breaker
from boundedrun.gateway.http.certificate import Certificate
from boundedrun.gateway.http.provider_client import provider_client
from boundedrun.gateway.http.server import Server
from boundedrun.gateway.limits.cache import Cache
from boundedrun.gateway.limits.memory import DEFAULT_LIMIT, Memory, reuse_freed_pages
from boundedrun.gateway.limits.paused_calls import PausedCalls
from boundedrun.gateway.limits.throttle import Throttles
from boundedrun.gateway.observability.telemetry import Telemetry
from boundedrun.gateway.recording.recorder import Recorder
from boundedrun.gateway.runs.session import Session
from boundedrun.gateway.runs.sessions import Sessions
from boundedrun.gateway.services import Services
from boundedrun.kube.client import Kube
from boundedrun.kube.records import Records
from boundedrun.runtime import service
from boundedrun.runtime.heartbeat import Heartbeat
from boundedrun.runtime.service import setting
from boundedrun.runtime.tasks import Tasks


@dataclass(frozen=True)
class Settings(service.Settings):
    admin_listen: str = setting("ADMIN_LISTEN")
    """Moves health and metrics off the port that tenants' pods can reach."""
    tls_cert: str = setting("TLS_CERT")
    tls_key: str = setting("TLS_KEY")
    linger_seconds: str = setting("LINGER_SECONDS", "0")
    """After SIGTERM, how long to go on taking calls while the Service forgets this replica."""
    drain_seconds: str = setting("DRAIN_SECONDS", "5")
    """Then, how long calls in flight have to finish."""
    memory_limit: str = setting("MEMORY_LIMIT", str(DEFAULT_LIMIT))
    """The container's limit, in bytes."""


def _tls(settings: Settings, tasks: Tasks) -> ssl.SSLContext | None:
    if not settings.tls_cert:
        return None
    certificate = Certificate(settings.tls_cert, settings.tls_key)
    tasks.spawn(certificate.follow(), vital=True)
    return certificate.context


async def _serve(settings: Settings, kube: Kube, clients: list[aiohttp.ClientSession], tasks: Tasks) -> None:
    # Each process gets a new name, so that the grants of a crashed one are not taken for its own.
    replica = f"{settings.replica[:200]}-{secrets.token_hex(4)}"
    fleet, records = Fleet(kube, settings.namespace), Records(kube, settings.namespace)
    health, throttles = RungHealth(fleet, tasks), Throttles(fleet, records, replica, tasks)
    health.on_rest = throttles.evict
    memory = Memory(int(settings.memory_limit), has_history=settings.history == "true")
    reuse_freed_pages(int(settings.memory_limit))
    telemetry = Telemetry(fleet.has_namespace)
    breaker, cache = Breaker(health, telemetry, tasks), Cache(memory.cache_bytes)
    recorder = Recorder(kube, telemetry.registry, memory.record_bytes) if memory.record_bytes else None
    services = Services(
        fleet, health, breaker, throttles, cache, PausedCalls(memory), telemetry, recorder, *clients
    )
    telemetry.paused_calls.set_function(lambda: services.paused_calls.count)

    def on_change(session: Session) -> None:
        services.paused_calls.wake(session.document.value.metadata.uid)
        if conversation := summary.take_conversation(session):
            tasks.spawn(summary.summarize(services, session, conversation, replica))

    heartbeat = Heartbeat(kube, settings.namespace, replica)
    sessions = Sessions(
        kube, records, tasks, memory, replica, on_change, heartbeat.beat_now, services.paused_calls.wake
    )
    server = Server(services, sessions, memory)
    informers = [records.informer, *fleet.informers, sessions.informer]
    if not await tasks.unless_stopped(tasks.follow(informers)):
        return
    beating = tasks.spawn(heartbeat.run(sessions.reported), vital=True)
    recording = tasks.spawn(recorder.run()) if recorder else None
    tasks.spawn(sessions.sweep(), vital=True)
    tasks.spawn(server.count_backlogs(), vital=True)
    tasks.spawn(inbound.sweep(server.in_progress, tasks), vital=True)

    app = web.Application()
    admin = web.Application() if settings.admin_listen else app
    admin.add_routes(service.admin_routes(telemetry.registry, informers, lambda: not server.draining))
    app.add_routes([*server.routes(), web.route("*", "/{path:.*}", server.not_found)])
    runners = [await service.listen(app, settings.listen, ssl_context=_tls(settings, tasks))]
    if settings.admin_listen:
        runners.append(await service.listen(admin, settings.admin_listen))

    await tasks.stop.wait()
    await server.drain(float(settings.linger_seconds), float(settings.drain_seconds), runners[0])
    await asyncio.gather(sessions.close(), throttles.leave())
    beating.cancel()
    await heartbeat.end()
    if recorder and recording:
        recording.cancel()
        await recorder.flush()
    for runner in runners[1:]:
        await runner.cleanup()


async def main(settings: Settings) -> None:
    tasks = Tasks()
    tasks.stop_on_signals()
    async with (
        Kube.connect() as kube,
        # Servers drop idle connections after as little as 5 s.
        provider_client(keepalive_timeout=4) as pooled,
        provider_client(force_close=True) as unpooled,
    ):
        try:
            await _serve(settings, kube, [pooled, unpooled], tasks)
        finally:
            await tasks.close()
    if tasks.failed:
        raise SystemExit(1)


if __name__ == "__main__":
    service.run(main(settings := Settings()), settings)
