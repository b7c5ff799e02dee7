"""Gemini's routes, whose path names the role and says whether the answer is a stream."""

from aiohttp import web

from boundedrun.gateway.call.caller import Caller
from boundedrun.gateway.http import model_routes
from boundedrun.gateway.services import Services
from boundedrun.providers.protocols import Protocol

_MODEL = "/{version:v1|v1beta|v1alpha}/models/{role:.+}"
GENERATE = _MODEL + ":{verb:generateContent|streamGenerateContent}"
COUNT = _MODEL + ":countTokens"


async def generate(services: Services, protocol: Protocol, caller: Caller, body: bytes) -> web.StreamResponse:
    assert caller.inbound
    http = caller.inbound.http
    wants_stream = http.match_info["verb"] == "streamGenerateContent"
    wants_events = wants_stream and "sse" in (http.query.get("alt"), http.query.get("$alt"))
    in_path = {"model": http.match_info["role"], "stream": wants_events}
    # Without `alt=sse` a stream is a JSON list of answers. Ours has one, which is the whole answer.
    in_a_list = wants_stream and not wants_events
    serving = model_routes.call_model(services, protocol, caller, body, in_path, in_a_list=in_a_list)
    del body  # A stream may stay open for minutes.
    return await serving


async def count(services: Services, protocol: Protocol, caller: Caller, body: bytes) -> web.StreamResponse:
    assert caller.inbound
    in_path = {"model": caller.inbound.http.match_info["role"]}
    return await model_routes.count_tokens(services, protocol, caller, body, in_path)
