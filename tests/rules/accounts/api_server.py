"""An API server in memory, whose requests land only when the test lets them, in any order or never."""

import asyncio
from collections import deque

import orjson

from boundedrun.kube.errors import ApiError


def clone(raw):
    return orjson.loads(orjson.dumps(raw))


class Store:
    def __init__(self):
        self.objects, self.version = {}, 0
        self.events = deque()
        """What the operator's watches have yet to bring."""

    def all(self, plural):
        return [raw for (kind, _), raw in self.objects.items() if kind == plural]

    def put(self, plural, raw):
        self.version += 1
        raw["metadata"]["resourceVersion"] = str(self.version)
        self.objects[plural, raw["metadata"]["name"]] = raw
        self.events.append((plural, clone(raw), False))
        return clone(raw)

    def create(self, plural, raw, created_at="2027-01-01T00:00:00Z"):
        if (plural, raw["metadata"]["name"]) in self.objects:
            raise ApiError(409, "it exists")
        raw["metadata"] |= {"uid": f"uid-{self.version:05}", "generation": 1, "creationTimestamp": created_at}
        return self.put(plural, {"status": {"observedGeneration": -1}} | raw)

    def replace(self, plural, raw):
        stored = self.objects.get((plural, raw["metadata"]["name"]))
        if stored is None or stored["metadata"]["resourceVersion"] != raw["metadata"]["resourceVersion"]:
            raise ApiError(409 if stored else 404, "it has changed")
        return self.put(plural, raw)

    def patch(self, plural, name, change):
        if (stored := self.objects.get((plural, name))) is None:
            raise ApiError(404, "it is gone")
        raw = _merged(clone(stored), change)
        raw["metadata"]["generation"] += raw["spec"] != stored["spec"]
        return self.put(plural, raw)

    def delete(self, plural, name):
        if raw := self.objects.pop((plural, name), None):
            self.version += 1
            raw["metadata"]["resourceVersion"] = str(self.version)
            self.events.append((plural, raw, True))


class Client:
    """Stands for `Kube`. Each request waits in `in_flight` as its action and the future of its answer."""

    def __init__(self, store):
        self.store, self.in_flight = store, []

    async def _ask(self, action):
        answer = asyncio.get_running_loop().create_future()
        self.in_flight.append((action, answer))
        return await answer

    def land(self, index, *, is_heard=True):
        action, answer = self.in_flight.pop(index)
        try:
            result = action()
        except ApiError as error:
            result = error
        if not answer.done():
            result = result if is_heard else ApiError(0, "the answer was lost")
            answer.set_exception(result) if isinstance(result, ApiError) else answer.set_result(result)

    def time_out(self, index):
        """The sender gives up, and the request may still land later."""
        if not (answer := self.in_flight[index][1]).done():
            answer.set_exception(ApiError(0, "it timed out"))

    async def get(self, resource, namespace, name):
        return await self._ask(lambda: clone(self.store.objects.get((resource.plural, name))))

    async def pages(self, resource, namespace):
        yield {"items": await self._ask(lambda: clone(self.store.all(resource.plural)))}

    async def create(self, resource, body):
        body = clone(body)
        return await self._ask(lambda: self.store.create(resource.plural, body))

    async def replace(self, resource, body, subresource=""):
        body = clone(body)
        return await self._ask(lambda: self.store.replace(resource.plural, body))

    async def patch(self, resource, namespace, name, body):
        return await self._ask(lambda: self.store.patch(resource.plural, name, body))

    async def delete(self, resource, namespace, name):
        await self._ask(lambda: self.store.delete(resource.plural, name))


def _merged(target, change):
    for key, value in change.items():
        if value is None:
            target.pop(key, None)
        else:
            target[key] = _merged(target.get(key, {}), value) if isinstance(value, dict) else value
    return target
