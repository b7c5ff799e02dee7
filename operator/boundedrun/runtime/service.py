"""What the operator and the gateway have in common as processes: settings, logs and probes."""

import gc
import logging
import os
import socket
import sys
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson
import prometheus_client
import stamina
import uvloop
from aiohttp import web

from boundedrun.api.fields import show_time
from boundedrun.kube.informer import Informer


def setting(name: str, default: str = "") -> Any:
    return field(default_factory=lambda: os.environ.get(f"BOUNDEDRUN_{name}", default))


@dataclass(frozen=True)
class Settings:
    namespace: str = setting("NAMESPACE", "boundedrun-system")
    listen: str = setting("LISTEN", "127.0.0.1:8080")
    replica: str = setting("REPLICA", socket.gethostname())
    log_level: str = setting("LOG_LEVEL", "INFO")
    history: str = setting("HISTORY")
    """`true` if there is a history service to send records to."""


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": show_time(record.created), "level": record.levelname, "logger": record.name}
        line["message"] = record.getMessage()
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        valid = {key: text.encode(errors="replace").decode() for key, text in line.items()}
        return orjson.dumps(valid).decode()


def run(main: Coroutine[None, None, None], settings: Settings) -> None:
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=settings.log_level.upper(), handlers=[handler])
    logging.getLogger("httpx").setLevel(logging.WARNING)
    stamina.instrumentation.set_on_retry_hooks([])  # compare-and-swap conflicts are routine
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    gc.freeze()  # what was imported lives for ever, and need not be searched for cycles
    gc.set_threshold(50_000)  # a request or a run is thousands of objects, none in a cycle
    uvloop.run(main)


def admin_routes(
    registry: prometheus_client.CollectorRegistry, informers: Sequence[Informer], is_ready: Callable[[], bool]
) -> list[web.RouteDef]:
    async def healthz(_: web.Request) -> web.Response:
        """This must not depend on the API server: a gateway restarted in an outage forfeits its grants."""
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        is_ok = is_ready() and all(informer.in_touch for informer in informers)
        return web.Response(text="ok\n") if is_ok else web.Response(status=503, text="not ok\n")

    async def metrics(_: web.Request) -> web.Response:
        page = prometheus_client.generate_latest(registry)
        return web.Response(body=page, headers={"Content-Type": prometheus_client.CONTENT_TYPE_PLAIN_0_0_4})

    prometheus_client.ProcessCollector(registry=registry)
    return [web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)]


async def listen(app: web.Application, address: str, **site: Any) -> web.AppRunner:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    host, _, port = address.rpartition(":")
    await web.TCPSite(runner, host.strip("[]") or None, int(port), backlog=4096, **site).start()
    return runner
