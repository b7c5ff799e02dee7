"""Keeps everyone but the user out. The console holds their credentials, and any local user can connect.

The address that `boundedrun ui` prints has a key, which the browser trades for a cookie. A browser sends a
cookie to every port of a host, so another local user's server could collect it. The cookie is therefore
limited to a random path, under which all pages are.
"""

import secrets
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from flask import Flask, Response, redirect, request, session
from werkzeug import Response as AnyResponse
from werkzeug.middleware.dispatcher import DispatcherMiddleware

_LOOPBACK_NAMES = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Entrance:
    prefix: str = field(default_factory=lambda: f"/{secrets.token_hex(8)}")
    key: str = field(default_factory=lambda: secrets.token_urlsafe(24))

    def url(self, port: int) -> str:
        return f"http://127.0.0.1:{port}{self.prefix}/?key={self.key}"


def protect(app: Flask, entrance: Entrance) -> None:
    app.secret_key = secrets.token_bytes(32)
    app.config.update(
        SESSION_COOKIE_NAME="boundedrun",
        SESSION_COOKIE_PATH=entrance.prefix,
        SESSION_COOKIE_SAMESITE="Lax",
        MAX_CONTENT_LENGTH=2**16,
    )
    app.wsgi_app = DispatcherMiddleware(_refusal(), {entrance.prefix: app.wsgi_app})  # type: ignore[method-assign]

    @app.before_request
    def admit() -> AnyResponse | None:
        # Another site can point a name of its own at this machine, and would then be of the same origin.
        if urlsplit(f"//{request.host}").hostname not in _LOOPBACK_NAMES:
            return _refusal()
        if secrets.compare_digest(request.args.get("key", "").encode(), entrance.key.encode()):
            session["admitted"] = True
            return redirect(f"{entrance.prefix}/")
        is_ours = request.method in ("GET", "HEAD") or request.origin == f"http://{request.host}"
        return None if session.get("admitted") and is_ours else _refusal()

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response


def _refusal() -> Response:
    return Response("Open the whole address that `boundedrun ui` printed.\n", 403, mimetype="text/plain")
