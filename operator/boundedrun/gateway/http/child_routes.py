"""The routes by which an agent asks for children and follows them. Only the operator makes one."""

import secrets

from aiohttp import web
from pydantic import TypeAdapter, ValidationError

from boundedrun.api.fields import Json, Name
from boundedrun.api.run import BoundedRun
from boundedrun.core.children import child_runs, requests
from boundedrun.core.children.requests import Asked, Refused
from boundedrun.gateway import refusals
from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.http.run_routes import decode, json_response, take_turn, write_status
from boundedrun.gateway.refusals import Refusal
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ApiError
from boundedrun.kube.resources import RUNS

LARGEST_REQUEST = 128 * 1024
_NAME: TypeAdapter[str] = TypeAdapter(Name)
_STATUSES = {"ChildrenNotAllowed": 403, "TooManyChildren": 403, "ChildExists": 409}


async def start_child(kube: Kube, caller: Caller, body: bytes) -> web.StreamResponse:
    asked, request_id = decode(body, Asked.model_validate, "child", "object"), secrets.token_hex(8)

    def add(run: BoundedRun, _: object) -> Json:
        requests.add(run, asked, request_id)
        request = requests.pending(run, asked.name)
        assert request
        return child_runs.report_of_request(run.metadata, request)

    try:
        if caller.run.spec.children and (child := await _read(kube, caller, asked.name)):
            requests.check_same(asked, child.metadata.annotations.get(child_runs.DIGEST))
            return json_response(child_runs.report(child))
        # A refusal, or a request that is stored already, makes no write to show that our copy is current.
        response = json_response(await write_status(caller, add, fresh=True))
    except Refused as refused:
        raise _refusal(refused) from None
    response.set_status(202)
    return response


async def get_child(kube: Kube, caller: Caller, _: bytes) -> web.StreamResponse:
    assert caller.inbound
    name = caller.inbound.http.match_info["name"]
    if caller.run.spec.children and _is_name(name):
        # The operator makes the child before it removes the request, so looking in this order finds one.
        child = await _read(kube, caller, name)
        request = (
            None
            if child
            else await write_status(caller, lambda run, _: requests.pending(run, name), fresh=True)
        )
        if request:
            return json_response(child_runs.report_of_request(caller.run.metadata, request))
        if child := child or await _read(kube, caller, name):
            return json_response(child_runs.report(child))
    raise refusals.invalid(f"this run has no child named {name[:64]!r}", 404, "ChildNotFound", "not_found")


async def _read(kube: Kube, caller: Caller, name: str) -> BoundedRun | None:
    meta = caller.run.metadata
    await take_turn(caller)
    try:
        raw = await kube.get(RUNS, meta.namespace, child_runs.run_name(meta, name))
    except ApiError:
        raise refusals.ledger_away() from None
    return (
        BoundedRun.model_validate(raw)
        if raw and raw["spec"].get("parent", {}).get("uid") == meta.uid
        else None
    )


def _is_name(name: str) -> bool:
    try:
        return bool(_NAME.validate_python(name))
    except ValidationError:
        return False


def _refusal(refused: Refused) -> Refusal:
    if refused.reason == "Busy":
        return refusals.too_many(str(refused))
    if refused.reason == "Stopped":
        return refusals.stopped(refused.reason, str(refused))
    return refusals.invalid(str(refused), _STATUSES.get(refused.reason, 400), refused.reason)
