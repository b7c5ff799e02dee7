"""Keeps edits of a run away from its exit check.

The check runs in the agent's image, with its variables and volumes, so an edit of any of them could make it
pass. Status therefore keeps its own copy of the template. The copy follows the spec until the agent has run,
which lets a user mend a template that cannot start.
"""

import copy

import orjson

from boundedrun.api.fields import Json
from boundedrun.api.run import MAX_VERIFY_TEMPLATE, BoundedRun, VerifyPod
from boundedrun.api.run_spec import main_container
from boundedrun.core.start import inheritance

TOO_LARGE = (
    "with spec.verify, the template and the run's annotations may have at most "
    f"{MAX_VERIFY_TEMPLATE // 1024} KiB, besides the agent's command and the init containers: "
    "move large values to a ConfigMap"
)
_FOR_THE_AGENT_ONLY = (
    "command",
    "args",
    "stdin",
    "livenessProbe",
    "readinessProbe",
    "startupProbe",
    "lifecycle",
)


def follow_spec(run: BoundedRun) -> None:
    """Copies the template, unless the copy is fixed. One that is too large leaves no copy."""
    status = run.status
    if run.spec.verify and not (status.verify_pod and status.verify_pod.fixed):
        text = orjson.dumps(_from_spec(run))
        status.verify_pod = VerifyPod(template=text.decode()) if len(text) <= MAX_VERIFY_TEMPLATE else None


def fix(run: BoundedRun) -> None:
    if run.status.verify_pod:
        run.status.verify_pod.fixed = True


def template(run: BoundedRun) -> Json:
    kept = run.status.verify_pod
    return orjson.loads(kept.template) if kept else _from_spec(run)


def note_on_edits(run: BoundedRun) -> str:
    """What to add to the message of a failed check, for a user who expects an edit to have helped."""
    if template(run)["spec"] == _from_spec(run)["spec"]:
        return ""
    return " (in the template as it was when the agent first ran: no later edit reaches the check)"


def _from_spec(run: BoundedRun) -> Json:
    made = copy.deepcopy(run.spec.template)
    made["metadata"] = inheritance.metadata(run.metadata, made.get("metadata", {}))
    agent = main_container(made)
    for field in _FOR_THE_AGENT_ONLY:
        agent.pop(field, None)
    # Init containers would set the workspace up again, over the work. Sidecars, such as a database, stay.
    # The API server has not checked their shape yet, and will refuse the agent's Job if it is wrong.
    inits = made["spec"].get("initContainers")
    made["spec"]["initContainers"] = [
        each
        for each in (inits if isinstance(inits, list) else [])
        if isinstance(each, dict) and each.get("restartPolicy") == "Always"
    ]
    return made
