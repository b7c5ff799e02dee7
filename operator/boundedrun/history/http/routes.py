"""The routes of history.boundedrun.dev. Each checks its rights before it touches the database."""

import logging
import re
import time
from collections.abc import Awaitable, Callable
from typing import Annotated

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from sqlalchemy.exc import DataError, OperationalError

from boundedrun.api.fields import Json
from boundedrun.api.records import Record
from boundedrun.history.http import access
from boundedrun.history.http.access import Access, Refused, Right
from boundedrun.history.store import ingest, queries, reports, transcripts
from boundedrun.history.store.database import Database
from boundedrun.history.store.run_rows import RunRow
from boundedrun.kube.errors import ApiError
from boundedrun.kube.resources import HISTORY_RECORDS, HISTORY_VERSION

log = logging.getLogger(__name__)

LARGEST_BATCH = 64 * 2**20
_RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="kind")])
_LARGEST_NUMBER = 2**62


class _Batch(BaseModel):
    sender: Annotated[str, Field(max_length=64)]
    sequence: Annotated[int, Field(ge=1, le=_LARGEST_NUMBER)]
    records: list[Json]


class Api:
    def __init__(self, database: Database, rights: Access) -> None:
        self._database, self._access = database, rights

    def application(self) -> web.Application:
        root = f"/apis/{HISTORY_VERSION}"
        namespaced = f"{root}/namespaces/{{namespace:[a-z0-9-]+}}"
        run = f"{namespaced}/runs/{{name:[a-z0-9.-]+}}"
        readers: dict[str, Callable[[web.Request], Awaitable[object]]] = {
            root: _discovery,
            "/openapi/v2": _no_schemas,
            "/openapi/v3": _no_schemas,
            f"{root}/runs": self._runs,
            f"{root}/report": self._report,
            f"{namespaced}/runs": self._runs,
            f"{namespaced}/report": self._report,
            run: self._run,
            f"{run}/calls": self._calls,
            f"{run}/timeline": self._timeline,
            f"{run}/log": self._log,
            f"{run}/transcript": self._transcript,
        }
        app = web.Application(client_max_size=LARGEST_BATCH)
        app.add_routes(web.get(path, _as_json(serve)) for path, serve in readers.items())
        app.add_routes([web.post(HISTORY_RECORDS.path(), _as_json(self._take_records))])
        return app

    async def _take_records(self, request: web.Request) -> Json:
        await self._access.require(request, access.WRITE_RECORDS)
        try:
            batch = _Batch.model_validate(orjson.loads(await request.read()))
        except ValueError:
            raise Refused(400, "the body is not a batch of records") from None
        records = [record for record in map(_readable, batch.records) if record]
        is_whole = await self._database.write(
            ingest.apply, batch.sender, batch.sequence, records, time.time()
        )
        return {"whole": is_whole}

    async def _runs(self, request: web.Request) -> Json:
        scope, only_deleted = (
            await self._scope(request, access.LIST_RUNS),
            request.query.get("deleted") == "true",
        )
        before, limit = _number(request, "before", 0), _number(request, "limit", 100, 1, 1000)
        return await self._database.read(queries.list_runs, scope, only_deleted, before, limit)

    async def _report(self, request: web.Request) -> Json:
        scope = await self._scope(request, access.LIST_RUNS)
        by = list(dict.fromkeys(filter(None, _text(request, "by").split(","))))
        since = max(time.time() - _number(request, "sinceSeconds", 30 * 86400), 0)
        return {"items": await self._database.read(reports.report, scope, by, since)}

    async def _run(self, request: web.Request) -> Json:
        return await self._database.read(queries.describe_run, await self._find(request))

    async def _calls(self, request: web.Request) -> Json:
        row, order = await self._find(request), request.query.get("order", "oldest")
        if order not in queries.ORDERS:
            raise Refused(400, f"order must be one of {', '.join(queries.ORDERS)}")
        after, limit = _number(request, "after", 0), _number(request, "limit", 1000, 1, 10_000)
        return await self._database.read(queries.list_calls, row, order, after, limit)

    async def _timeline(self, request: web.Request) -> Json:
        row = await self._find(request)
        return await self._database.read(reports.timeline, row, _number(request, "points", 120, 1, 2000))

    async def _log(self, request: web.Request) -> Json:
        await self._access.require(
            request, access.GET_LOGS._replace(namespace=request.match_info["namespace"])
        )
        row, start, part = (
            await self._find(request),
            _number(request, "start", 0),
            _text(request, "part", "agent"),
        )
        if found := await self._database.read(queries.read_log, row, start, part):
            return found
        raise Refused(404, f"the history has no such log of {row.name}", row.name)

    async def _transcript(self, request: web.Request) -> Json:
        row = await self._find(request, access.GET_TRANSCRIPT)
        after, limit = _number(request, "after", 0), _number(request, "limit", 50, 1, 500)
        return await self._database.read(transcripts.page, row, after, limit)

    async def _scope(self, request: web.Request, *rights: Right) -> queries.Scope:
        namespace, name = request.match_info.get("namespace", ""), request.match_info.get("name", "")
        for right in rights:
            await self._access.require(request, right._replace(namespace=namespace, name=name))
        return await self._access.scope(namespace)

    async def _find(self, request: web.Request, *more: Right) -> RunRow:
        scope, name = await self._scope(request, access.GET_RUN, *more), request.match_info["name"]
        if row := await self._database.read(queries.find_run, scope, name, _text(request, "uid")):
            return row
        raise Refused(404, f"the history has no run named {name!r} in the namespace {scope.namespace}", name)


async def _discovery(_: web.Request) -> Json:
    """It offers no `list`, so the garbage collector, backup tools and Argo CD pass it by."""
    records = {"name": HISTORY_RECORDS.plural, "singularName": "record", "kind": "RecordBatch"}
    resources = [records | {"namespaced": False, "verbs": ["create"]}]
    return {
        "apiVersion": "v1",
        "kind": "APIResourceList",
        "groupVersion": HISTORY_VERSION,
        "resources": resources,
    }


async def _no_schemas(_: web.Request) -> Json:
    """The API server asks every minute, and would log an error each time that it got no answer."""
    return {"swagger": "2.0", "info": {"title": HISTORY_VERSION, "version": "v1alpha1"}, "paths": {}}


def _readable(raw: Json) -> Record | None:
    """One record that cannot be read must not cost the others in its batch."""
    try:
        return _RECORD.validate_python(raw)
    except ValidationError as error:
        log.warning("a record is left out for its field %s", ".".join(map(str, error.errors()[0]["loc"])))
        return None


def _number(
    request: web.Request, name: str, default: int, least: int = 0, most: int = _LARGEST_NUMBER
) -> int:
    text = request.query.get(name) or str(default)
    if not (re.fullmatch("[0-9]{1,19}", text) and least <= int(text) <= most):
        raise Refused(400, f"{name} must be a whole number from {least} to {most}")
    return int(text)


def _text(request: web.Request, name: str, default: str = "") -> str:
    if not (text := request.query.get(name, default)).isprintable():
        raise Refused(400, f"{name} must be printable text")
    return text


def _as_json(serve: Callable[[web.Request], Awaitable[object]]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        try:
            return web.Response(body=orjson.dumps(await serve(request)), content_type="application/json")
        except Refused as refusal:
            return _status(refusal.status, str(refusal), refusal.name)
        except reports.BadReport as error:
            return _status(400, str(error))
        except (DataError, OverflowError) as error:
            return _status(400, f"the database cannot hold a value ({type(error).__name__})")
        except OperationalError as error:
            log.warning("the database failed: %s", error.orig)
            return _status(503, "the history's database is away or full")
        except ApiError as error:
            log.warning("could not check a user's rights: %s", error)
            return _status(503, "the history service could not check your rights")

    return handle


def _status(code: int, message: str, name: str = "") -> web.Response:
    status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message}
    return web.json_response(status | {"details": {"name": name} if name else {}}, status=code)
