"""The run that a request becomes, and what its parent is told of it."""

import copy
import hashlib
import re

from boundedrun.api import units
from boundedrun.api.children import CHILD, ROOT_UID, ChildRequest
from boundedrun.api.fields import API_VERSION, GROUP, Json, Metadata
from boundedrun.api.reasons import Exhaustion
from boundedrun.api.run import BoundedRun
from boundedrun.api.run_spec import main_container
from boundedrun.core.budget.amount import UNLIMITED
from boundedrun.core.routing import independence
from boundedrun.core.start import inheritance

DIGEST = f"{GROUP}/request-digest"
REQUEST_ID = f"{GROUP}/request-id"
STOPPED_WITH_PARENT = f"{GROUP}/stopped-with-parent"

_NOT_INHERITED = ("children", "handoff", "inbox", "resumes", "suspend", "ttlSecondsAfterSuccess", "verify")
"""These concern the parent's own work. Its exit check, for one, tests a goal that the child does not have."""


def run_name(parent: Metadata, name: str) -> str:
    """The mark keeps apart names that differ only in case, and the children of a run that is made again."""
    mark = hashlib.sha256(f"{parent.uid}/{name}".encode()).hexdigest()[:8]
    return f"{parent.name[:100].rstrip('-.')}-{re.sub('[_.]', '-', name.lower())}-{mark}"


def manifest(parent: BoundedRun, stored_spec: Json, request: ChildRequest) -> Json:
    meta = parent.metadata
    reference = {"kind": "BoundedRun", "name": meta.name, "uid": meta.uid}
    marks = {
        "labels": {CHILD: request.name, ROOT_UID: meta.labels.get(ROOT_UID, meta.uid)},
        "annotations": {DIGEST: request.digest, REQUEST_ID: request.id},
    }
    return {
        "apiVersion": API_VERSION,
        "kind": "BoundedRun",
        "metadata": {
            "name": run_name(meta, request.name),
            "namespace": meta.namespace,
            **inheritance.metadata(meta, marks),
            "ownerReferences": [{"apiVersion": API_VERSION, **reference, "controller": True}],
        },
        "spec": _spec(parent, stored_spec, request) | {"parent": reference},
    }


def edit_to_follow(child: BoundedRun, parent: BoundedRun) -> Json | None:
    """A child stops with its parent, and goes on with it. One that a person stopped stays stopped."""
    is_stopped = bool(parent.status.children and parent.status.children.stopped)
    if is_stopped and not child.spec.suspend and child.status.phase in ("Pending", "Running"):
        return {"metadata": {"annotations": {STOPPED_WITH_PARENT: "true"}}, "spec": {"suspend": True}}
    if not is_stopped and STOPPED_WITH_PARENT in child.metadata.annotations:
        return {"metadata": {"annotations": {STOPPED_WITH_PARENT: None}}, "spec": {"suspend": False}}
    return None


def report(child: BoundedRun) -> Json:
    """The body of `GET /run/children/NAME`."""
    status, handoff = child.status, child.status.handoff
    is_at_rest = (
        child.is_current and not status.open_start and STOPPED_WITH_PARENT not in child.metadata.annotations
    )
    return {
        "name": child.metadata.labels.get(CHILD, ""),
        "run": child.metadata.name,
        "phase": status.phase,
        "reason": status.reason,
        "message": status.message,
        "ended": status.phase == "Succeeded" or (is_at_rest and status.phase in ("Exhausted", "Suspended")),
        "spent": {
            "tokens": status.spent.tokens,
            "costUSD": status.spent.cost_usd,
            "calls": status.spent.calls,
        },
        "result": status.result,
        "done": handoff.done if handoff else [],
        "remaining": handoff.remaining if handoff else [],
    }


def report_of_request(parent: Metadata, request: ChildRequest) -> Json:
    """The same, for a child that has not been made."""
    return {
        "name": request.name,
        "run": run_name(parent, request.name),
        "phase": "Exhausted" if request.refused else "Pending",
        "reason": Exhaustion.START_FAILED if request.refused else "",
        "message": request.refused or "waiting for the operator to make it",
        "ended": request.refused is not None,
        "spent": {"tokens": 0, "costUSD": 0, "calls": 0},
        "result": None,
        "done": [],
        "remaining": [],
    }


def _spec(parent: BoundedRun, stored: Json, request: ChildRequest) -> Json:
    spec = {key: copy.deepcopy(part) for key, part in stored.items() if key not in _NOT_INHERITED}
    amounts = request.budget
    limits = {
        "tokens": amounts.tokens,
        "costUSD": amounts.pico_usd,
        "wallTime": round(request.wall_seconds * 1000),
        "attempts": request.attempts,
    } | ({} if amounts.calls == UNLIMITED else {"calls": amounts.calls})
    roles = [role for role in request.roles if role in parent.spec.roles]
    spec |= {
        "goal": request.goal,
        "budget": {field: units.written(field, limit) for field, limit in limits.items()},
        "roles": roles,
        "aliases": {name: role for name, role in parent.spec.aliases.items() if role in roles},
        "change": independence.change_of(parent),
        "pause": "0s",  # Its parent waits to hear that it is exhausted, and no person is told.
    }
    if (policy := parent.spec.children) and policy.depth > 1:
        spec["children"] = policy.to_json() | {"depth": policy.depth - 1}
    _personalise(main_container(spec["template"]), request.env | {"BOUNDEDRUN_CHILD": request.name})
    return spec


def _personalise(agent: Json, variables: dict[str, str]) -> None:
    """Kubernetes would fill in `$(NAME)`, so `$` is escaped. They go last, so no other is made from them."""
    agent.pop("stdin", None)
    kept = [each for each in agent.get("env") or [] if each.get("name") not in variables]
    agent["env"] = kept + [
        {"name": name, "value": text.replace("$", "$$")} for name, text in variables.items()
    ]
