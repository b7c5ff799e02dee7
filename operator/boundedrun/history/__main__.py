"""Starts the history service."""

import asyncio
import logging
import time
from dataclasses import dataclass

from aiohttp import web
from alembic.util import CommandError
from prometheus_client import CollectorRegistry
from sqlalchemy.exc import DBAPIError

from boundedrun.api import units
from boundedrun.history.http.access import Access, FrontProxy
from boundedrun.history.http.registration import Registration
from boundedrun.history.http.routes import Api
from boundedrun.history.store import retention
from boundedrun.history.store.database import Database, connect, is_nearly_full, migrate
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ApiError
from boundedrun.runtime import service
from boundedrun.runtime.service import setting
from boundedrun.runtime.tasks import Tasks

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 3600
_RETRY_SECONDS = 1
_FRONT_PROXY_SECONDS = 60


@dataclass(frozen=True)
class Settings(service.Settings):
    """`listen` serves health and metrics."""

    api_listen: str = setting("HISTORY_LISTEN", "127.0.0.1:8443")
    database: str = setting("HISTORY_DATABASE", "sqlite:///history.db")
    retention: str = setting("HISTORY_RETENTION", "90d")
    service: str = setting("HISTORY_SERVICE", "boundedrun-history")
    service_port: str = setting("HISTORY_SERVICE_PORT", "443")
    owner: str = setting("HISTORY_OWNER")
    """The ClusterRole whose deletion takes the APIService with it."""


async def _expire(database: Database, keep_seconds: float) -> None:
    while True:
        try:
            while await database.write(retention.expire_some, time.time() - keep_seconds):
                pass
            if await database.read(is_nearly_full):
                log.warning("the volume is nearly full, so no more content or logs are kept")
        except DBAPIError as error:
            log.warning("could not delete old records: %s", error.orig)
        await asyncio.sleep(_SWEEP_SECONDS)


async def _front_proxy(kube: Kube) -> FrontProxy:
    while True:
        try:
            return await FrontProxy.read(kube)
        except ApiError as error:
            log.warning("waiting to learn how the API server identifies itself: %s", error)
            await asyncio.sleep(_RETRY_SECONDS)


async def _until_changed(kube: Kube, front_proxy: FrontProxy) -> None:
    """A TLS context cannot forget an authority, so the process ends, and its successor has the new one."""
    while await _front_proxy(kube) == front_proxy:
        await asyncio.sleep(_FRONT_PROXY_SECONDS)
    log.warning("the API server's client authority has changed: restarting")


async def _serve(
    settings: Settings, kube: Kube, database: Database, tasks: Tasks, ready: asyncio.Event
) -> None:
    try:
        await database.write(migrate)
    except DBAPIError as error:
        log.error("cannot use the database: %s", error.orig)
        return
    except CommandError as error:
        log.error(
            "a newer version of boundedrun wrote this database. Upgrade, or restore a backup: %s", error
        )
        return
    front_proxy = await _front_proxy(kube)
    port = int(settings.service_port)
    registration = Registration(kube, settings.namespace, settings.service, port, settings.owner)
    tls = registration.server_tls()
    front_proxy.demand_certificate(tls)
    api = Api(database, Access(kube, front_proxy)).application()
    runner = await service.listen(api, settings.api_listen, ssl_context=tls)
    tasks.spawn(_until_changed(kube, front_proxy), vital=True)
    tasks.spawn(_expire(database, units.parse_duration(settings.retention)), vital=True)
    ready.set()
    try:
        await registration.keep()
    finally:
        await registration.withdraw()
        await runner.cleanup()


async def main(settings: Settings) -> None:
    logging.getLogger("alembic.runtime.plugins").setLevel(logging.WARNING)
    tasks, database = Tasks(), Database(connect(settings.database))
    tasks.stop_on_signals()
    is_serving = asyncio.Event()
    admin = web.Application()
    admin.add_routes(service.admin_routes(CollectorRegistry(), [], is_serving.is_set))
    runner = await service.listen(admin, settings.listen)
    async with Kube.connect() as kube:
        tasks.spawn(_serve(settings, kube, database, tasks, is_serving), vital=True)
        await tasks.stop.wait()
        await tasks.close()
    await runner.cleanup()
    database.close()
    if tasks.failed:
        raise SystemExit(1)


if __name__ == "__main__":
    service.run(main(settings := Settings()), settings)
