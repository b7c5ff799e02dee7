"""Puts the pages together, with what every one of them shows and how any of them fails."""

import time
from typing import Any
from urllib.parse import urlencode

from flask import Flask, render_template, request, url_for
from werkzeug.exceptions import HTTPException

from boundedrun.cli.client.connection import ApiFailure
from boundedrun.cli.client.history import HistoryAway
from boundedrun.cli.console import actions, formats, guard
from boundedrun.cli.console.fleet import Fleet
from boundedrun.cli.console.pages import batch, capacity, lists, overview, run, run_records, spend
from boundedrun.cli.errors import Failure


def create(fleet: Fleet, entrance: guard.Entrance) -> Flask:
    app = Flask(__package__)
    app.extensions["fleet"] = fleet
    app.jinja_options = {"finalize": formats.inert, "lstrip_blocks": True}
    app.jinja_env.filters |= formats.FILTERS
    app.jinja_env.globals |= {
        "fleet": fleet,
        "here": _here,
        "now": time.time,
        "count_concerns": overview.count,
    }
    guard.protect(app, entrance)
    for part in (overview, lists, run, run_records, batch, capacity, spend, actions):
        app.register_blueprint(part.routes)
    app.register_error_handler(Failure, _failed)
    app.register_error_handler(HTTPException, _refused)
    return app


def _here(**changes: Any) -> str:
    """The address of this page, with some of its query changed. An empty value is left out."""
    query = {name: value for name, value in (request.args.to_dict() | changes).items() if value}
    return f"{url_for(request.endpoint or 'overview.page', **request.view_args or {})}?{urlencode(query)}"


def _failed(error: Failure) -> tuple[str, int]:
    if isinstance(error, HistoryAway):
        return render_template("error.html", title="This page needs the history", message=error.message), 503
    status = error.status if isinstance(error, ApiFailure) else 400
    titles = {400: "That did not work", 403: "You may not see this", 404: "Not found"}
    title = titles.get(status, "This page is waiting for the cluster")
    return render_template(
        "error.html", title=title, message=error.message
    ), status if status in titles else 503


def _refused(error: HTTPException) -> tuple[str, int]:
    return render_template("error.html", title=error.name, message=error.description), error.code or 500
