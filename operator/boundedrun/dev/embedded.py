"""Starts and stops the embedded cluster.

async with embedded.start(Options(dir=folder)) as cluster: ...
with embedded.running(Options(dir=folder)) as cluster:
    cluster.apply("ladder.yaml", {"kind": "BoundedRun", ...})
"""

import asyncio
import json
import logging
import os
import signal
import sys
from collections.abc import AsyncIterator, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from boundedrun.api.fields import Json
from boundedrun.dev.control_plane import bootstrap, components, history_api, pki, programs
from boundedrun.dev.handle import DevCluster
from boundedrun.dev.host.home import Home, claim, default_dir, write_private
from boundedrun.dev.host.processes import Launcher, launching
from boundedrun.dev.host.supervisor import Supervisor
from boundedrun.dev.kubelet import commands, logs
from boundedrun.dev.kubelet.client import NodeClient
from boundedrun.dev.kubelet.node import Node, register
from boundedrun.dev.kubelet.pod import Machine
from boundedrun.kube.client import Kube

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    dir: Path = field(default_factory=default_dir)
    gateways: int = 1
    pod_env: Mapping[str, str] = field(default_factory=dict)  # a container's own env wins over it
    working_dir: Path = field(default_factory=Path.cwd)  # of a container that names none
    manifests: Sequence[Path | str | Json] = ()  # applied before the cluster counts as ready
    operator: bool = True
    history: bool = True
    fsync: bool = True  # without it, a power cut can corrupt the cluster: for throwaway ones only


@asynccontextmanager
async def start(options: Options) -> AsyncIterator[DevCluster]:
    """A cluster that is ready for runs. Raises DevError if it cannot start."""
    async with claim(options.dir.expanduser().absolute()) as home:
        binaries = await programs.fetch()
        async with launching(home) as launcher, AsyncExitStack() as stack:
            cluster = _Cluster(options, home, launcher, binaries)
            await cluster.start(stack)
            yield cluster.handle


@contextmanager
def running(options: Options) -> Iterator[DevCluster]:
    """`start` for blocking code. The cluster runs on a thread of its own."""
    ready: Future[DevCluster] = Future()
    finished: Future[None] = Future()

    async def hold() -> None:
        async with start(options) as cluster:
            ready.set_result(cluster)
            await asyncio.Future()

    async def hold_until_finished() -> None:
        holding = asyncio.create_task(hold())
        asyncio.wrap_future(finished).add_done_callback(lambda _: holding.cancel())
        with suppress(asyncio.CancelledError):
            await holding

    with ThreadPoolExecutor(1, "embedded-cluster") as thread:
        ended = thread.submit(asyncio.run, hold_until_finished())
        try:
            either: list[Future[Any]] = [ready, ended]
            wait(either, return_when=FIRST_COMPLETED)
            if ready.done():
                yield ready.result()
        finally:
            finished.set_result(None)
            ended.result()  # raises what kept it from starting


def run_until_signal(work: Coroutine[None, None, None], *also: signal.Signals) -> None:
    """SIGTERM cancels `work`. A second signal is ignored, so that the gateways can finish their writes."""

    async def main() -> None:
        task = asyncio.create_task(work)
        for number in (signal.SIGTERM, *also):
            asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(main())


class _Cluster:
    def __init__(self, options: Options, home: Home, launcher: Launcher, binaries: Path) -> None:
        self._options, self._home, self._launcher = options, home, launcher
        self._supervisor = Supervisor(home, launcher, on_restart=self._describe)
        self._ready = False

        port, kubeconfig = launcher.reserve_port, home.kubeconfig
        issue = pki.Authority(home.folder("pki")).issue
        self._kubelet = issue("kubelet")
        self._etcd = components.etcd(
            binaries, home.folder("etcd"), issue("etcd"), port(), port(), options.fsync
        )
        front_proxy = pki.Authority(home.folder("front-proxy-pki")).issue("front-proxy")
        self._apiserver = components.apiserver(
            binaries, issue("apiserver"), issue("tokens"), front_proxy, port(), self._etcd.url
        )
        self._controllers = components.controller_manager(binaries, kubeconfig)
        self._operator = (
            components.operator(kubeconfig, port(), options.history) if options.operator else None
        )
        self._gateways = [
            components.gateway(n, kubeconfig, port(), options.history) for n in range(options.gateways)
        ]
        self._history = (
            components.history(kubeconfig, home.folder("history"), port(), port())
            if options.history
            else None
        )
        pki.write_kubeconfig(kubeconfig, self._apiserver.url, issue("admin", "system:masters"))
        self.handle = DevCluster(
            dir=home.path,
            kubeconfig=kubeconfig,
            kubectl=binaries / "kubectl",
            operator_url=self._operator.url if self._operator else None,
            gateway_urls=tuple(gateway.url for gateway in self._gateways),
        )

    async def start(self, stack: AsyncExitStack) -> None:
        """Closing `stack` stops the pods, then our own programs, and last the control plane."""
        supervisor = self._supervisor
        operators = [self._operator] if self._operator else []
        histories = [self._history] if self._history else []
        for group in (
            [self._etcd],
            [self._apiserver, self._controllers],
            histories,
            operators,
            self._gateways,
        ):
            stack.push_async_callback(supervisor.stop, *group)

        await supervisor.start(self._etcd, self._apiserver)
        kube = await stack.enter_async_context(Kube.connect(self._home.kubeconfig))
        await supervisor.until(self._apiserver, partial(bootstrap.install, kube))
        await supervisor.until(self._apiserver, partial(bootstrap.serves_our_kinds, kube))
        await history_api.prepare(kube, has_history=bool(histories))
        await supervisor.start(*operators, *self._gateways, *histories)
        # The controller manager comes last. It exits if the API server is not healthy within 10 s,
        # and its garbage collector looks for new kinds only twice a minute.
        await supervisor.until(self._apiserver, partial(bootstrap.is_healthy, kube))
        await supervisor.start(self._controllers)
        await supervisor.until(self._controllers, partial(bootstrap.admits_pods, kube))
        for program in operators + self._gateways:
            await supervisor.until(program, partial(bootstrap.is_ready, program.url))
        for program in histories:
            await supervisor.until(program, partial(history_api.answers, kube))
        for line in (await asyncio.to_thread(self.handle.apply, *self._options.manifests)).splitlines():
            log.info("%s", line)
        for gateway in self._gateways[:1]:
            await bootstrap.publish_gateway(kube, gateway.url)
        await self._start_node(kube, stack)
        self._ready = True
        self._describe()

    async def _start_node(self, kube: Kube, stack: AsyncExitStack) -> None:
        home, options = self._home, self._options
        env = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
            "LANG": os.environ.get("LANG", "C.UTF-8"),
            "PYTHONUNBUFFERED": "1",
            **options.pod_env,
        }
        pods, claims = home.folder("pods"), home.folder("volumes")
        machine = Machine(NodeClient(kube), self._launcher, pods, claims, env, options.working_dir.absolute())
        node = Node(kube, machine, self.handle.gateway_urls, home.last_alive)
        port = self._launcher.reserve_port()
        executing = commands.route(node.find_running, self._launcher)
        await stack.enter_async_context(
            logs.serving(node.find_log, port, self._kubelet.server_tls(), executing)
        )
        await register(kube, port)
        stack.push_async_callback(node.stop)
        node.start()

    def _describe(self) -> None:
        if not self._ready:
            return
        describe = self._supervisor.describe
        description = {
            "pid": os.getpid(),
            "kubeconfig": str(self.handle.kubeconfig),
            "kubectl": str(self.handle.kubectl),
            "operator": describe(self._operator) if self._operator else None,
            "gateways": [describe(gateway) for gateway in self._gateways],
            "history": describe(self._history) if self._history else None,
            "apiserver": describe(self._apiserver),
            "etcd": describe(self._etcd),
            "controllerManager": describe(self._controllers),
        }
        write_private(self._home.description, json.dumps(description, indent=2).encode())
