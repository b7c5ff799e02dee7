"""Starts a Rust gateway from its Python package, in its own environment: `embedded.py NAME CONFIG PORT`."""

import signal
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


def switchyard(config: str, port: int) -> None:
    from switchyard_rust.server import Server

    with Server(config, port=port):
        signal.pause()


def tensorzero(config: str, port: int) -> None:
    """It picks its own port, so ours answers with that one's number."""
    from tensorzero import _start_http_gateway

    gateway = _start_http_gateway(
        config_file=config, clickhouse_url=None, postgres_url=None, valkey_url=None, async_setup=False
    )

    class Signpost(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(gateway.base_url.rpartition(":")[2].partition("/")[0].encode())

    HTTPServer(("127.0.0.1", port), Signpost).serve_forever(poll_interval=3600)


if __name__ == "__main__":
    name, config, port = sys.argv[1:]
    {"switchyard": switchyard, "tensorzero": tensorzero}[name](config, int(port))
