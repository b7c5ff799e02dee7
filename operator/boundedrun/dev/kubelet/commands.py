"""A command in a running container, for `boundedrun cp`: the part of `pods/exec` that takes no input."""

import asyncio
import json
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress

from aiohttp import web

from boundedrun.api.fields import Json
from boundedrun.dev.host.processes import Launcher
from boundedrun.dev.kubelet.launch import Launch
from boundedrun.dev.kubelet.pod import Pod
from boundedrun.kube.exec_protocol import PROTOCOL, Channel

_PIECE_BYTES = 2**16


def route(find: Callable[[str, str, str], Pod], launcher: Launcher) -> web.RouteDef:
    """`find` takes a namespace, pod and container, and raises LookupError if that is not running."""

    async def execute(request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse(protocols=[PROTOCOL], compress=False)
        if not socket.can_prepare(request).protocol or request.query.keys() & {"input", "tty"}:
            raise web.HTTPBadRequest(
                text="the embedded cluster has no `kubectl exec`: pods are your processes"
            )
        namespace, name, container = (request.match_info[part] for part in ("namespace", "pod", "container"))
        try:
            pod = find(namespace, name, container)
        except LookupError as error:
            raise web.HTTPBadRequest(text=str(error)) from error
        launch = await pod.plan_command(container, request.query.getall("command"))
        await socket.prepare(request)
        with suppress(ConnectionError):  # the reader may leave at any time
            status = await _run(launch, launcher, socket)
            await socket.send_bytes(bytes([Channel.STATUS]) + json.dumps(status).encode())
            await socket.close()
        return socket

    return web.route("*", "/exec/{namespace}/{pod}/{container}", execute)


async def _run(launch: Launch, launcher: Launcher, socket: web.WebSocketResponse) -> Json:
    with ExitStack() as readers:
        with ExitStack() as writers:
            output, output_end = await _pipe(readers, writers)
            errors, errors_end = await _pipe(readers, writers)
            try:
                child = await launcher.spawn(
                    launch.argv, launch.env, launch.cwd, output_end, errors=errors_end
                )
            except OSError as error:
                return {"status": "Failure", "message": f"cannot start {launch.argv[0]!r}: {error}"}
        try:
            await asyncio.gather(
                _relay(output, Channel.OUTPUT, socket), _relay(errors, Channel.ERRORS, socket)
            )
            code = await child.wait()
        finally:
            await child.kill()
    if code:
        return {"status": "Failure", "reason": "NonZeroExitCode", "message": f"exit code {code}"}
    return {"status": "Success"}


async def _pipe(readers: ExitStack, writers: ExitStack) -> tuple[asyncio.StreamReader, int]:
    source, sink = os.pipe()
    writers.callback(os.close, sink)
    reader = asyncio.StreamReader()
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(source, "rb", buffering=0)
    )
    readers.callback(transport.close)
    return reader, sink


async def _relay(reader: asyncio.StreamReader, channel: Channel, socket: web.WebSocketResponse) -> None:
    while piece := await reader.read(_PIECE_BYTES):
        await socket.send_bytes(bytes([channel]) + piece)
