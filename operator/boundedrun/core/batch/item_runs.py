"""The run that an item becomes, and the edits by which its batch stops it and sets it going again."""

import copy
import hashlib

import orjson

from boundedrun.api import units
from boundedrun.api.batch import BATCH, BATCH_UID, ITEM, BatchItem, BoundedBatch
from boundedrun.api.fields import API_VERSION, GROUP, Json
from boundedrun.api.run import ACKNOWLEDGED
from boundedrun.core.batch.members import HELD, RESUMES, REVISION, Member, limits_of
from boundedrun.core.start import inheritance

_OWN_TO_THE_RUN = ("budget", "inbox", "parent", "resumes", "suspend")


def goal(common: str, item: BatchItem) -> str:
    return "\n\n".join(filter(None, [common, item.goal]))


def names(batch: BoundedBatch, item: str) -> list[str]:
    """The names to try in turn. The plain one may be no name for a run, or may be another run's."""
    stem = f"{batch.metadata.name[:150].rstrip('-.')}-{item.lower().replace('_', '-').replace('.', '-')}"
    mark = hashlib.sha256(f"{batch.metadata.uid}/{item}".encode()).hexdigest()[:8]
    return [stem, f"{stem}-{mark}"]


def manifest(batch: BoundedBatch, run_spec: Json, item: BatchItem, name: str) -> Json:
    """`run_spec` is `spec.run` as it is stored."""
    meta = batch.metadata
    parent = {"kind": "BoundedBatch", "name": meta.name, "uid": meta.uid}
    labels = {BATCH: meta.name[:63].rstrip("-."), BATCH_UID: meta.uid, ITEM: item.name}
    # The command line keeps what it needs for a run in annotations of ours, which an item needs too.
    ours = {key: text for key, text in meta.annotations.items() if key.startswith(f"{GROUP}/")}
    ours.pop(ACKNOWLEDGED, None)
    spec = _spec(batch, run_spec, item)
    marks = {"labels": labels, "annotations": ours | _stamps(batch, spec)}
    return {
        "apiVersion": API_VERSION,
        "kind": "BoundedRun",
        "metadata": {
            "name": name,
            "namespace": meta.namespace,
            **inheritance.metadata(meta, marks),
            "ownerReferences": [{"apiVersion": API_VERSION, **parent, "controller": True}],
        },
        "spec": spec | {"parent": parent},
    }


def hold() -> Json:
    return {"metadata": {"annotations": {HELD: "true"}}, "spec": {"suspend": True}}


def revival(batch: BoundedBatch, run_spec: Json, item: BatchItem, member: Member, stored: Json) -> Json:
    """`stored` is the run's spec. An edit of it is kept, unless `spec.run` or the item has changed since."""
    wanted = _spec(batch, run_spec, item)
    stamps = _stamps(batch, wanted)
    spec = {} if stamps[REVISION] == member.revision else _merge_patch(_shared(stored), _shared(wanted))
    limits = member.next_limits(limits_of(batch.spec.run.budget))
    spec["budget"] = {field: units.written(field, limit) for field, limit in limits.items()}
    spec |= {"suspend": False, "resumes": member.own_resumes + (member.failure is not None)}
    return {"metadata": {"annotations": {**stamps, HELD: None}}, "spec": spec}


def _merge_patch(old: Json, new: Json) -> Json:
    """A merge patch removes only the fields that it sets to null."""
    patch: Json = dict.fromkeys(old) | new
    for key in old.keys() & new.keys():
        if isinstance(old[key], dict) and isinstance(new[key], dict):
            patch[key] = _merge_patch(old[key], new[key])
    return patch


def _shared(spec: Json) -> Json:
    return {key: part for key, part in spec.items() if key not in _OWN_TO_THE_RUN}


def _stamps(batch: BoundedBatch, spec: Json) -> dict[str, str]:
    revision = hashlib.sha256(orjson.dumps(_shared(spec), option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]
    return {RESUMES: str(batch.spec.resumes), REVISION: revision}


def _spec(batch: BoundedBatch, run_spec: Json, item: BatchItem) -> Json:
    spec: Json = {"pause": "0s"} | copy.deepcopy(run_spec) | {"goal": goal(batch.spec.run.goal, item)}
    variables = item.env | {"BOUNDEDRUN_BATCH": batch.metadata.name, "BOUNDEDRUN_ITEM": item.name}
    pod = spec["template"]["spec"]
    inits = pod.get("initContainers")
    # The API server has not checked their shape yet, and will refuse the item's Job if it is wrong.
    for container in [*pod["containers"], *(inits if isinstance(inits, list) else [])]:
        if isinstance(container, dict):
            _personalise(container, variables)
    return spec


def _personalise(container: Json, variables: dict[str, str]) -> None:
    """The item's variables go first, so that the template's own can refer to them as $(NAME)."""
    if isinstance(own := container.get("env") or [], list):
        kept = [each for each in own if not (isinstance(each, dict) and str(each.get("name")) in variables)]
        given = [{"name": name, "value": text.replace("$", "$$")} for name, text in variables.items()]
        container["env"] = given + kept
