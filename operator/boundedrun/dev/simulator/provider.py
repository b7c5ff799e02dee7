"""Takes a request, decides its answer, and keeps the record and the bill."""

import binascii
import time
from collections import defaultdict
from dataclasses import replace
from typing import Any
from weakref import WeakSet

import orjson
from aiohttp import web

from boundedrun.dev.simulator import routes, rules
from boundedrun.dev.simulator.answer import compose
from boundedrun.dev.simulator.bill import Bill, Usage, charge
from boundedrun.dev.simulator.cache import Cache
from boundedrun.dev.simulator.cache.blocks import check_marks, split
from boundedrun.dev.simulator.clock import Clock
from boundedrun.dev.simulator.clouds import access, tokens
from boundedrun.dev.simulator.clouds.identity import Identity
from boundedrun.dev.simulator.delivery import Delivery, deliver
from boundedrun.dev.simulator.errors import Json, Rejection
from boundedrun.dev.simulator.faults import Fault, take_fault, take_triggered
from boundedrun.dev.simulator.knobs import Api, Model
from boundedrun.dev.simulator.limits import Window
from boundedrun.dev.simulator.prompt import Prompt
from boundedrun.dev.simulator.request import Request
from boundedrun.dev.simulator.routes import Call
from boundedrun.dev.simulator.wires import embeddings, listing
from boundedrun.dev.simulator.wires.threads import Threads
from boundedrun.dev.simulator.wires.wire import Wire


class Provider:
    def __init__(self, *, key: str, any_model: bool, record: bool) -> None:
        self.key = key  # empty: none is needed
        self.any_model = any_model
        self.record = record
        self.api = Api()
        self.clock = Clock()
        self.identity = Identity(self.clock)
        self.fault: Fault | None = None  # on every route but the token endpoints, ahead of a model's own
        self.requests: list[Request] = []
        self.concurrency = 0  # probes are left out
        self.peak_concurrency = 0
        self._models: dict[str, Model] = {}
        self._bills: dict[tuple[str, bool], Bill] = defaultdict(Bill)
        self._windows: dict[str, Window] = defaultdict(Window)
        self._cache = Cache()
        self._threads = Threads()
        self._used_connections: WeakSet[object] = WeakSet()

    def model(self, name: str, **knobs: Any) -> Model:
        """Adds the model if it is new, and sets the given knobs."""
        model = self._models.get(name) or Model(name)
        for knob, value in knobs.items():
            setattr(model, knob, value)
        self._models[name] = model
        return model

    def calls(self, model: str | None = None) -> list[Request]:
        """The recorded requests that named a model, answered or refused, without the probes."""
        return [
            each for each in self.requests if each.model and model in (None, each.model) and not each.probe
        ]

    def bill(self, model: str | None = None) -> Bill:
        return self._total(model, probes=False)

    def probe_bill(self, model: str | None = None) -> Bill:
        return self._total(model, probes=True)

    def _total(self, model: str | None, *, probes: bool) -> Bill:
        lines = self._bills.copy().items()
        return sum(
            (bill for (name, probe), bill in lines if probe == probes and model in (None, name)), Bill()
        )

    async def handle(self, http: web.BaseRequest) -> web.StreamResponse:
        arrived, payload = time.time(), await http.content.read()
        request = Request(arrived, http.method, http.path, http.query, http.headers, _parsed(payload))
        request.reused = http.task in self._used_connections  # aiohttp has one task for each connection
        self._used_connections.add(http.task)
        if self.record:
            self.requests.append(request)
        weight = 0 if request.probe else 1
        self.concurrency += weight
        self.peak_concurrency = max(self.peak_concurrency, self.concurrency)
        try:
            plan = self._plan(request, http.rel_url.raw_path, payload)
            response = await deliver(http, plan, key=self.key, dialect=request.dialect)
        finally:
            self.concurrency -= weight
            request.ended = time.time()
        request.status, request.delivered = response.status, plan.delivered
        return response

    def _plan(self, request: Request, sent_path: str, payload: bytes) -> Delivery:
        if endpoint := tokens.PATH.fullmatch(request.path):
            return tokens.serve(self.identity, request, endpoint, payload)
        request.model, verb = routes.find(request) or (None, None)
        try:
            if self.key:
                access.check(request, sent_path, payload, key=self.key, identity=self.identity)
            return self._call(request, verb) if verb else self._other(request)
        except Rejection as rejection:
            body = orjson.dumps(rejection.exact or rejection.body(request.dialect))
            return Delivery(body, status=rejection.status, headers=rejection.headers(request.dialect))

    def _other(self, request: Request) -> Delivery:
        if request.path.startswith("/api/"):
            echo = {"method": request.method, "path": request.path, "query": dict(request.query)}
            fault, api = take_fault(self, self.api, request=request), self.api
            return Delivery(echo, fault=fault, status=api.status, headers=api.headers, latency=api.latency)
        if (found := routes.MODELS.fullmatch(request.path)) and request.method == "GET":
            if found["name"]:
                body = listing.entry(self._find(request, found["name"]), request.dialect)
            else:
                body = listing.page(self._models.copy().values(), request.dialect)
            return Delivery(body, fault=take_fault(self, request=request))
        raise Rejection(f"Invalid URL ({request.method} {request.path})", status=404)

    def _find(self, request: Request, name: str) -> Model:
        if name not in self._models and not self.any_model:
            raise routes.unknown_model(request, name)
        return self.model(name)

    def _serving(self, request: Request, model: Model) -> Model:
        return self._find(request, model.served_as) if model.served_as else model

    def _call(self, request: Request, verb: str) -> Delivery:
        if not isinstance(request.model, str) or not isinstance(request.body, dict):
            raise Rejection("The body must be a JSON object that names a model.")
        model = self._find(request, request.model)
        try:
            call = routes.read(request, verb)
            if call.protocol not in model.protocols:
                raise Rejection(f"Invalid URL (POST {request.path})", status=404)
            if name := next((name for name in model.rejected_fields if name in call.body), None):
                message = f"Unsupported parameter: '{name}' is not supported with this model."
                raise Rejection(message, code="unsupported_parameter")
            if call.wire is None:
                return self._embed(request, model)
            if call.counted_as:
                kind = {"object": "response.input_tokens"} if call.protocol == "responses" else {}
                count = {call.counted_as: _read(call, call.wire, call.body, model).tokens}
                return Delivery({**kind, **count}, fault=take_fault(self, request=request))
            return self._generate(request, model, call, call.wire)
        except (AttributeError, LookupError, TypeError, binascii.Error, orjson.JSONDecodeError) as error:
            raise Rejection(f"Malformed request: {error!r}") from error

    def _embed(self, request: Request, model: Model) -> Delivery:
        usage = embeddings.usage_of(request.body)
        plan = self._accept(request, model, usage)
        plan.body = embeddings.whole(request.body, model.name, _reported(usage, plan.fault))
        return plan

    def _generate(self, request: Request, model: Model, call: Call, wire: Wire) -> Delivery:
        body = self._threads.expand(call.body)
        betas = {"anthropic_beta": request.headers.get("anthropic-beta", "").split(",")}  # as on Bedrock
        prompt = _read(call, wire, betas | body if call.protocol == "messages" else body, model)
        if call.protocol == "messages" and prompt.cap is None:
            raise Rejection("max_tokens: Field required")
        if model.context_window and prompt.tokens > model.context_window:
            raise wire.too_long(prompt.tokens, model.context_window)
        answer, usage = compose(self._serving(request, model), prompt, scripted=not request.probe)
        now, found = self.clock.now(), None
        if model.cache:
            found = self._cache.look_up(
                body, prompt, model, call.protocol, hosted=bool(request.cloud), now=now
            )
            usage = replace(
                usage, cached=found.read, cache_write=found.written, cache_write_1h=found.written_1h
            )
        plan = self._accept(request, model, usage)
        if found and request.bill:
            self._cache.keep(found, now, model.latency)
        answer.usage = _reported(usage, plan.fault)
        if call.protocol == "messages" and body.get("thread"):
            self._threads.keep(body, wire.whole(body, answer))
        if call.stream:
            plan.body, plan.wire = list(wire.events(body, answer)), wire
        else:
            plan.body = wire.whole(body, answer)
        return plan

    def _accept(self, request: Request, model: Model, usage: Usage) -> Delivery:
        """Bills the call now, so that nothing the client does later can take it off the bill."""
        fault = take_triggered(model.triggers, request) or take_fault(self, model, request=request)
        request.fault = fault.kind if fault else None
        window = self._windows[model.name]
        window.add(usage.total, request.time)
        if fault is None or fault.is_billed(model.latency):
            request.usage = Usage(input=usage.input) if request.fault == "content_filter" else usage
            request.bill = charge(self._serving(request, model), request.usage)
            self._bills[model.name, request.probe] += request.bill
        headers = window.headers(model, request.time, anthropic=request.dialect == "anthropic")
        return Delivery(
            {}, fault=fault, headers=headers, latency=model.latency, chunk_delay=model.chunk_delay
        )


def _read(call: Call, wire: Wire, body: Json, model: Model) -> Prompt:
    rules.check(call.protocol, body, model)
    prompt = wire.read(body, model)
    is_claude = "anthropic" in (model.rules, model.cache) and call.protocol in ("messages", "converse")
    if is_claude or model.cache == "openrouter":
        check_marks(split(body, prompt, model))
    return prompt


def _reported(usage: Usage, fault: Fault | None) -> Usage | None:
    return {"no_usage": None, "zero_usage": Usage()}.get(fault.kind, usage) if fault else usage


def _parsed(raw: bytes) -> Any:
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError:
        return raw
