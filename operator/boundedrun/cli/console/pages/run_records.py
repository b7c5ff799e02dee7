"""The other tabs of a run's page: its calls, its logs and its transcript."""

import re
from collections.abc import Callable

from flask import Blueprint, render_template, request

from boundedrun.api.fields import Json
from boundedrun.cli.client import pod_logs
from boundedrun.cli.client.transport import NotFound
from boundedrun.cli.console import fleet, subject
from boundedrun.cli.errors import Failure

routes = Blueprint("run_records", __name__)

_CALLS, _EXCHANGES, _LINES, _LOG_LENGTH, _STARTS = 100, 20, 1000, 2**18, 10
_COLOUR_CODE = re.compile(r"(\x1b|\\x1b)\[[0-9;]*m")


def _tab(template: str, found: subject.Subject, read: Callable[[], Json], **facts: object) -> str:
    """A tab that cannot be read says why, under the run's heading and buttons."""
    try:
        return render_template(template, subject=found, found=read(), **facts)
    except NotFound:
        return render_template(template, subject=found, found=None, **facts)
    except Failure as error:
        return render_template(template, subject=found, found=None, trouble=error.message, **facts)


@routes.get("/runs/<namespace>/<name>/calls")
def calls(namespace: str, name: str) -> str:
    found, history = subject.find(namespace, name), fleet.current().history
    order, after = request.args.get("order", "newest"), request.args.get("after")
    return _tab(
        "run_calls.html",
        found,
        lambda: history.calls(*found.identity, order=order, limit=_CALLS, after=after),
        order=order,
    )


@routes.get("/runs/<namespace>/<name>/transcript")
def transcript(namespace: str, name: str) -> str:
    found, history = subject.find(namespace, name), fleet.current().history
    after = str(max(request.args.get("from", 1, type=int) - 1, 0))
    return _tab(
        "run_transcript.html",
        found,
        lambda: history.transcript(*found.identity, limit=_EXCHANGES, after=after),
    )


@routes.get("/runs/<namespace>/<name>/logs")
def logs(namespace: str, name: str) -> str:
    found = subject.find(namespace, name)
    latest = found.run.status.start.number if found.run.status.start else 0
    start = request.args.get("start", latest, type=int)
    part = "verify" if request.args.get("part") == "verify" else "agent"
    starts = range(max(latest - _STARTS, 0) + 1, latest + 1)
    return _tab(
        "run_logs.html", found, lambda: _log(found, start, part), start=start, part=part, starts=starts
    )


def _log(found: subject.Subject, start: int, part: str) -> Json:
    if pod := pod_logs.find(found.cluster, found.run, start, part):
        text = ""
        for piece in pod.read(_LINES):
            text = (text + piece)[-_LOG_LENGTH:]
    else:
        text = fleet.current().history.log(*found.identity, start=start, part=part)["text"][-_LOG_LENGTH:]
    is_cut = len(text) == _LOG_LENGTH or text.count("\n") >= _LINES
    return {"text": _COLOUR_CODE.sub("", text), "is_kept": pod is None, "is_cut": is_cut}
