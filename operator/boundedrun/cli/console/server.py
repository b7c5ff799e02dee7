"""Serves the console on loopback until Ctrl-C, and opens it in a browser."""

import html
import logging
import os
import socket
import sys
import tempfile
import threading
import webbrowser
from pathlib import Path

import click
from werkzeug.serving import make_server

from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.console import app, guard
from boundedrun.cli.console.fleet import Fleet
from boundedrun.cli.errors import Failure
from boundedrun.cli.views.output import note

_LOOPBACK = "127.0.0.1"


def serve(cluster: Cluster, port: int, *, browser: bool) -> None:
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # Its log of requests would show the key.
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise Failure(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Try another."
        ) from error
    entrance = guard.Entrance()
    with listener, tempfile.TemporaryDirectory(prefix="boundedrun-ui-") as private:
        pages = app.create(Fleet(cluster), entrance)
        server = make_server(_LOOPBACK, port, pages, threaded=True, fd=listener.fileno())
        url = entrance.url(listener.getsockname()[1])
        note("The console is at this address. Whoever has it acts as you, until Ctrl-C.")
        click.echo(url)
        if browser and _has_a_screen():
            threading.Thread(target=_open, args=(url, Path(private)), daemon=True).start()
        server.serve_forever()


def _has_a_screen() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def _open(url: str, private: Path) -> None:
    """Every user can read a process's arguments, so the browser is given a file that leads to the address."""
    page = private / "open.html"
    page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={html.escape(url)}">')
    webbrowser.open(page.as_uri())
