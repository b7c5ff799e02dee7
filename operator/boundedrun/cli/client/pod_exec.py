"""Runs a command in a pod, as `kubectl exec` does, and reads its output as a file."""

# mypy: allow-untyped-calls

import io
import json
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

from websocket import WebSocket, WebSocketBadStatusException, WebSocketException

from boundedrun.api.fields import Json
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.client.connection import Connection
from boundedrun.cli.errors import Failure
from boundedrun.kube.exec_protocol import PROTOCOL, Channel

_SILENCE_SECONDS = 120
_MAX_ERROR_BYTES = 2**16


class RemoteCommand(io.RawIOBase):
    def __init__(self, cluster: Cluster, pod_url: str, container: str, command: list[str]) -> None:
        self.errors = b""
        self.status: Json | None = None
        """How the command ended, once all of its output has been read."""
        self._unread = memoryview(b"")
        query = {"container": container, "command": command, "stdout": "true", "stderr": "true"}
        try:
            self._socket = _open(
                cluster.transport.connection, f"{pod_url}/exec?{urlencode(query, doseq=True)}"
            )
        except WebSocketBadStatusException as error:
            raise Failure(f"The API server refused to run a command in the pod: {_why(error)}.") from error
        except (WebSocketException, OSError) as error:
            raise Failure(f"Cannot reach the pod through the API server: {error}.") from error
        self._socket.settimeout(_SILENCE_SECONDS)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._unread and self.status is None:
            self._receive()
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size

    def finish(self) -> Json:
        """Waits for the command to end, and drops any output that is left."""
        while self.status is None:
            self._receive()
        return self.status

    def close(self) -> None:
        with suppress(AttributeError):  # it never connected
            self._socket.shutdown()
        super().close()

    def _receive(self) -> None:
        try:
            message = self._socket.recv()
        except (WebSocketException, OSError) as error:
            raise Failure(f"The connection to the pod broke: {error}. The copy is not whole.") from error
        if not (message and isinstance(message, bytes)):
            raise Failure("The connection to the pod closed early. The copy is not whole.")
        channel, content = message[0], message[1:]
        if channel == Channel.OUTPUT:
            self._unread = memoryview(content)
        elif channel == Channel.ERRORS:
            self.errors = (self.errors + content)[-_MAX_ERROR_BYTES:]
        elif channel == Channel.STATUS and content:
            self.status = json.loads(content)


def _open(connection: Connection, path: str) -> WebSocket:
    proxy = urlsplit(connection.proxy or "")
    tls = {"context": connection.tls, "server_hostname": connection.server_name}
    socket = WebSocket(sslopt={name: value for name, value in tls.items() if value})
    socket.connect(
        f"ws{connection.host.removeprefix('http')}{path}",
        header=[": ".join(pair) for pair in (*connection.headers(), ("Sec-WebSocket-Protocol", PROTOCOL))],
        http_proxy_port=proxy.port,
        http_proxy_auth=proxy.username and (unquote(proxy.username), unquote(proxy.password or "")),
        # The library would look for a proxy by rules of its own, unless it is given one and told to skip it.
        http_proxy_host=proxy.hostname or "unused",
        http_no_proxy=["unused" if connection.proxy else "*"],
    )
    return socket


def _why(error: WebSocketBadStatusException) -> str:
    with suppress(TypeError, ValueError, KeyError):
        return str(json.loads(error.resp_body or "")["message"])
    return f"HTTP {error.status_code}"
