"""Follows every pod and claim in the cluster, from its creation to its removal."""

import asyncio
import itertools
import platform
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from boundedrun.api.fields import Json
from boundedrun.dev.kubelet import status, volumes
from boundedrun.dev.kubelet.launch import LOOPBACK
from boundedrun.dev.kubelet.logs import Log
from boundedrun.dev.kubelet.pod import Machine, Pod
from boundedrun.kube.client import Kube
from boundedrun.kube.informer import Informer
from boundedrun.kube.resources import CLAIMS, PODS, Resource
from boundedrun.runtime.tasks import Tasks

SHUTDOWN_GRACE = 5  # the most that a pod gets when the cluster stops
LAST_WRITE_SECONDS = 1

NODES = Resource("v1", "nodes")
NAME = "embedded"
LABELS = {
    "kubernetes.io/hostname": NAME,
    "kubernetes.io/os": sys.platform,
    "kubernetes.io/arch": {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine()),
}
NO_FIT = "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector."


@dataclass
class _Followed:
    latest: Json
    gone: bool = False
    pod: Pod | None = None
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    async def until(self, holds: Callable[[Json], object]) -> bool:
        """Returns False if the pod is deleted first."""
        while not (self.gone or holds(self.latest)):
            self.changed.clear()
            await self.changed.wait()
        return not self.gone


class Node:
    def __init__(self, kube: Kube, machine: Machine, gateways: Sequence[str], last_alive: float) -> None:
        self._machine = machine
        self._api = machine.api
        self._gateways = itertools.cycle(gateways)
        self._last_alive = last_alive
        self._pods = Informer(kube, PODS, self._on_pod)
        self._claims = Informer(kube, CLAIMS, self._on_claim)
        self._followed: dict[str, _Followed] = {}
        self._running: dict[Pod, asyncio.Task[None]] = {}
        self._tasks = Tasks()  # A task that fails is logged, and the other pods go on.
        self._closing = False

    def start(self) -> None:
        self._tasks.spawn(self._sweep([*self._machine.pods.iterdir(), *self._machine.claims.glob("*/*")]))
        self._tasks.spawn(self._pods.run())
        self._tasks.spawn(self._claims.run())

    async def stop(self) -> None:
        self._closing = True
        for pod in self._running:
            pod.stop(min(pod.grace, SHUTDOWN_GRACE), status.SHUT_DOWN)
        if self._running:
            await asyncio.wait(self._running.values(), timeout=SHUTDOWN_GRACE + LAST_WRITE_SECONDS)
        await self._tasks.close()

    def find_log(self, namespace: str, name: str, container: str) -> Log:
        raw = self._pods.objects.get((namespace, name))
        if raw is None:
            raise LookupError(f'pod "{name}" has not started')
        followed = self._followed[raw["metadata"]["uid"]]
        path = self._machine.log(raw, container)
        if not path.exists():
            raise LookupError(f'container "{container}" in pod "{name}" is waiting to start')
        return Log(path, growing=lambda: followed.pod is not None and followed.pod.is_running(container))

    def find_running(self, namespace: str, name: str, container: str) -> Pod:
        raw = self._pods.objects.get((namespace, name))
        pod = self._followed[raw["metadata"]["uid"]].pod if raw else None
        if pod is None or not pod.is_running(container):
            raise LookupError(f'container "{container}" in pod "{name}" is not running')
        return pod

    def _on_pod(self, raw: Json, gone: bool) -> None:
        uid = raw["metadata"]["uid"]
        if uid not in self._followed:
            self._followed[uid] = _Followed(raw)
            self._tasks.spawn(self._follow(self._followed[uid]))
        followed = self._followed.pop(uid) if gone else self._followed[uid]
        followed.latest, followed.gone = raw, gone
        followed.changed.set()
        if followed.pod and gone:
            followed.pod.stop(grace=0)
        elif followed.pod:
            followed.pod.update(raw)

    async def _follow(self, followed: _Followed) -> None:
        if await followed.until(lambda pod: not pod["spec"].get("schedulingGates")):
            await self._schedule(followed.latest)
        if await followed.until(lambda pod: pod["spec"].get("nodeName") == NAME):
            await self._finish(followed)
            await asyncio.to_thread(volumes.remove, self._machine.scratch(followed.latest))
        if await followed.until(lambda pod: "deletionTimestamp" in pod["metadata"]):
            await self._api.remove(followed.latest)
        await followed.until(lambda _: False)
        await asyncio.to_thread(volumes.remove, self._machine.folder(followed.latest))

    async def _schedule(self, pod: Json) -> None:
        if pod["spec"].get("nodeName") or "deletionTimestamp" in pod["metadata"]:
            return
        if pod["spec"].get("nodeSelector", {}).items() <= LABELS.items():
            await self._api.bind(pod, NAME)
        elif all(each.get("reason") != "Unschedulable" for each in pod["status"].get("conditions", [])):
            refusal = status.condition("PodScheduled", False, time.time(), "Unschedulable", NO_FIT)
            await self._api.write_status(pod, {"conditions": [refusal]})

    async def _finish(self, followed: _Followed) -> None:
        raw = followed.latest
        if self._closing:  # it is left for the next cluster in this folder
            await asyncio.Future()
        if raw["status"]["phase"] in status.FINISHED:
            return
        if "startTime" in raw["status"]:  # it was under way when the last cluster died
            await self._api.write_status(raw, status.final(raw["status"], status.SHUT_DOWN, self._last_alive))
            return
        pod = followed.pod = Pod(raw, self._machine, next(self._gateways, None))
        pod.update(raw)
        self._running[pod] = self._tasks.spawn(pod.run())
        try:
            await self._running[pod]
        finally:
            followed.pod = None
            del self._running[pod]

    def _on_claim(self, claim: Json, gone: bool) -> None:
        if gone:
            folder = volumes.claim_folder(self._machine.claims, claim)
            self._tasks.spawn(asyncio.to_thread(volumes.remove, folder))
        elif claim["status"]["phase"] == "Pending":
            self._tasks.spawn(self._api.provision(claim))

    async def _sweep(self, folders: list[Path]) -> None:
        """Remove the folders, named by UID, of pods and claims that went as the last cluster ended."""
        known: set[str] = set()
        for informer in (self._pods, self._claims):
            await informer.synced.wait()
            known.update(raw["metadata"]["uid"] for raw in informer.objects.values())
        for folder in folders:
            if folder.name not in known:
                await asyncio.to_thread(volumes.remove, folder)


async def register(kube: Kube, port: int) -> None:
    """`port` is where the API server finds logs."""
    node = {
        "metadata": {"name": NAME, "labels": LABELS},
        "status": {
            "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
            "conditions": [status.condition("Ready", True, time.time(), "KubeletReady")],
        },
    }
    if await kube.get(NODES, None, NAME):
        await kube.replace(NODES, node, "/status")
    else:
        await kube.create(NODES, node)
