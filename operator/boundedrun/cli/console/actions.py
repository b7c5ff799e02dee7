"""The buttons. Each calls the function that the verb of the same name calls."""

from collections.abc import Callable

from flask import Blueprint, abort, flash, redirect, request, url_for
from werkzeug import Response

from boundedrun.api.units import clip
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.commands import ack, extend, resume, send, stop
from boundedrun.cli.console import fleet
from boundedrun.cli.errors import Failure, Misuse
from boundedrun.cli.options import amounts
from boundedrun.cli.steering import batch_edits

routes = Blueprint("actions", __name__)

_PARSERS: dict[str, Callable[[str], int]] = {
    "costUSD": amounts.dollars,
    "tokens": amounts.tokens,
    "wallTime": amounts.milliseconds,
    "attempts": amounts.whole,
    "calls": amounts.whole,
}
_MESSAGE_LENGTH = 600  # It travels in a cookie.


@routes.post("/<any(runs, batches):kind>/<namespace>/<name>/<verb>")
def act(kind: str, namespace: str, name: str, verb: str) -> Response:
    action = _ACTIONS.get((kind, verb)) or abort(404)
    try:
        flash(clip(action(fleet.current().within(namespace), name), _MESSAGE_LENGTH), "good")
    except Failure as error:
        flash(clip(error.message, _MESSAGE_LENGTH), "bad")
    came_from = request.referrer or ""
    return redirect(came_from if came_from.startswith(request.url_root) else url_for("overview.page"), 303)


def _amounts() -> dict[str, int]:
    typed = {field: request.form.get(field, "").strip() for field in _PARSERS}
    try:
        return {field: _PARSERS[field](text) for field, text in typed.items() if text}
    except ValueError as error:
        raise Misuse(f"Nothing was changed: {error}.") from error


def _some_amounts() -> dict[str, int]:
    if not any((given := _amounts()).values()):
        raise Misuse("Nothing was changed: say how much to add.")
    return given


def _aliases() -> dict[str, str]:
    pairs = (pair.rpartition("=") for pair in request.form.getlist("alias"))
    return {model: role for model, _, role in pairs}


def _text() -> str:
    if not (text := request.form.get("text", "").replace("\r\n", "\n").strip()):
        raise Misuse("Nothing was sent: the message is empty.")
    return text


_ACTIONS: dict[tuple[str, str], Callable[[Cluster, str], str]] = {
    ("runs", "extend"): lambda cluster, name: extend.extend(cluster, name, _some_amounts()).message,
    ("runs", "resume"): lambda cluster, name: resume.resume(cluster, name, _aliases(), _amounts()).message,
    ("runs", "stop"): lambda cluster, name: stop.stop(cluster, name)[1],
    ("runs", "ack"): ack.acknowledge,
    ("runs", "send"): lambda cluster, name: send.send(cluster, name, _text()),
    ("batches", "extend"): lambda cluster, name: (
        batch_edits.extend(cluster, name, _some_amounts(), items="items" in request.form).message
    ),
    ("batches", "resume"): lambda cluster, name: batch_edits.resume(cluster, name, _amounts()).message,
    ("batches", "stop"): batch_edits.stop,
    ("batches", "ack"): batch_edits.acknowledge,
}
