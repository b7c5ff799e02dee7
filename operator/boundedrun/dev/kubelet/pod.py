"""One pod, from its first status to its last."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from boundedrun.api.fields import Json
from boundedrun.dev.host.processes import Launcher
from boundedrun.dev.kubelet import launch, status, volumes
from boundedrun.dev.kubelet.client import NodeClient
from boundedrun.dev.kubelet.container import Container, first_of
from boundedrun.dev.kubelet.launch import Host, Launch


@dataclass(frozen=True)
class Machine:
    """What all pods share."""

    api: NodeClient
    launcher: Launcher
    pods: Path
    claims: Path
    env: Mapping[str, str]
    cwd: Path

    def folder(self, pod: Json) -> Path:
        return self.pods / str(pod["metadata"]["uid"])

    def scratch(self, pod: Json) -> Path:
        """The folder that is removed when the pod ends. Its logs stay until it is deleted."""
        return self.folder(pod) / "scratch"

    def log(self, pod: Json, container: str) -> Path:
        return self.folder(pod) / f"{container}.log"


class Pod:
    def __init__(self, pod: Json, machine: Machine, gateway: str | None) -> None:
        self._pod = pod
        self._machine = machine
        self._gateway = gateway
        self._read = partial(machine.api.read, pod["metadata"]["namespace"])
        self._volumes = volumes.Volumes(pod, machine.scratch(pod) / "volumes", machine.claims, self._read)
        self._began = time.monotonic()
        self._changed = asyncio.Event()
        self._deadline: asyncio.TimerHandle | None = None
        self._verdict: Json = {}
        self._status: Json = {}
        self._ended_at: float | None = None

        spec = pod["spec"]
        policy, inits = spec["restartPolicy"], spec.get("initContainers", [])
        reason = "PodInitializing" if inits else "ContainerCreating"
        init_policy = "Never" if policy == "Never" else "OnFailure"
        self._inits = [Container(each, init_policy, reason, self._changed.set) for each in inits]
        self._mains = [Container(each, policy, reason, self._changed.set) for each in spec["containers"]]
        self._sidecars = [each for each in self._inits if status.is_sidecar(each.spec)]
        self.grace: float = spec["terminationGracePeriodSeconds"]

    async def run(self) -> None:
        # The start is on record before any process exists, so a pod never runs twice.
        await self._machine.api.write_status(self._pod, self._describe())
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._report())
            await self._run_containers()
            self._ended_at = time.time()
            self._changed.set()
        if self._deadline:
            self._deadline.cancel()

    def update(self, pod: Json) -> None:
        if "deletionTimestamp" in pod["metadata"]:
            self.stop(pod["metadata"]["deletionGracePeriodSeconds"])
        if seconds := pod["spec"].get("activeDeadlineSeconds"):
            if self._deadline:
                self._deadline.cancel()
            left = self._began + seconds - time.monotonic()
            self._deadline = asyncio.get_running_loop().call_later(
                left, self.stop, self.grace, status.DEADLINE_EXCEEDED
            )

    def stop(self, grace: float, verdict: Json | None = None) -> None:
        """SIGTERM now, sidecars last, and SIGKILL after `grace`. The first verdict is kept."""
        over = all(status.exit_code(main.status) is not None for main in self._mains)
        if not over and not self._stopping:
            self._verdict = verdict or {}
        for container in self._inits + self._mains:
            if container not in self._sidecars or not container.started.is_set():
                container.stop.set()
        asyncio.get_running_loop().call_later(grace, self._kill)

    def is_running(self, name: str) -> bool:
        return any(each.spec["name"] == name and each.status["started"] for each in self._inits + self._mains)

    async def plan_command(self, name: str, command: list[str]) -> Launch:
        """Another command, with the variables and volumes of a container that is running."""
        [spec] = (each.spec for each in self._inits + self._mains if each.spec["name"] == name)
        literal = [word.replace("$", "$$") for word in command]
        return await self._prepare(spec | {"command": literal, "args": []})

    @property
    def _stopping(self) -> bool:
        return self._mains[0].stop.is_set()

    def _kill(self) -> None:
        for container in self._inits + self._mains:
            container.stop.set()
            container.kill.set()

    async def _run_containers(self) -> None:
        async with asyncio.TaskGroup() as sidecars:
            if await self._initialize(sidecars):
                await asyncio.gather(*map(self._run, self._mains))
            self.stop(self.grace)
            for sidecar in self._sidecars:
                sidecar.stop.set()

    async def _initialize(self, sidecars: asyncio.TaskGroup) -> bool:
        for container in self._inits:
            if container in self._sidecars:
                sidecars.create_task(self._run(container))
                await first_of(container.started.wait(), container.stop.wait())
            else:
                await self._run(container)
                if status.exit_code(container.status) != 0:
                    return False
        return True

    async def _run(self, container: Container) -> None:
        log = self._machine.log(self._pod, container.spec["name"])
        await container.run(self._prepare, self._machine.launcher, log)

    async def _prepare(self, container: Json) -> Launch:
        scratch = self._machine.scratch(self._pod)
        own = {"HOME": scratch / "home", "TMPDIR": scratch / "tmp"}
        for folder in own.values():
            folder.mkdir(parents=True, exist_ok=True)
        env = {name: str(folder) for name, folder in own.items()}
        env["HOSTNAME"] = self._pod["metadata"]["name"]
        mounts = await self._volumes.mounts(container)
        termination_log = scratch / f"{container['name']}.termination-log"
        termination_log.write_bytes(b"")
        places = mounts | {container["terminationMessagePath"]: termination_log}
        host = Host({**env, **self._machine.env}, self._machine.cwd, self._gateway, places)
        planned = await launch.plan(self._pod, container, host, self._read)
        if any(planned.cwd.is_relative_to(place) for place in mounts.values()):
            planned.cwd.mkdir(parents=True, exist_ok=True)
        return planned

    async def _report(self) -> None:
        while self._status["phase"] not in status.FINISHED:
            await self._changed.wait()
            self._changed.clear()
            described = self._describe()
            for container in [each for each in self._mains if each.was_stopped]:
                container.was_stopped = False
                await self._machine.api.post_killing(self._pod, container.spec["name"])
            await self._machine.api.write_status(self._pod, described)

    def _describe(self) -> Json:
        inits, mains = [each.status for each in self._inits], [each.status for each in self._mains]
        self._status = status.of_pod(self._pod["spec"], inits, mains, self._status, time.time())
        if self._ended_at:
            self._status = status.final(self._status, self._verdict, self._ended_at)
        return self._status
