"""Fits a run to this machine, where its containers are the user's own processes in the current folder."""

import copy
import hashlib
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from boundedrun import presets
from boundedrun.api.fields import Json
from boundedrun.api.run_spec import main_container
from boundedrun.api.units import written
from boundedrun.cli.client import runs
from boundedrun.cli.client.cluster import Cluster, path
from boundedrun.cli.errors import Failure, Misuse
from boundedrun.cli.local.files import LocalFiles
from boundedrun.cli.local.ladders import LocalLadder
from boundedrun.cli.local.session import Folder
from boundedrun.cli.options import hidden_keys, piped_input
from boundedrun.cli.steering import creation, new_run
from boundedrun.cli.steering.new_run import Flags
from boundedrun.cli.views.output import note
from boundedrun.dev.kubelet import stdin, volumes
from boundedrun.kube.resources import APPLY, CLAIMS, CONFIG_MAPS, SECRETS

# What a local agent has of the user's environment. Any other variable could be a key.
_VARIABLES = ("PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "TMPDIR", "VIRTUAL_ENV")
_GRACE = "5s"  # after Ctrl-C, calls go on for this long
_KINDS = {"ConfigMap": CONFIG_MAPS, "Secret": SECRETS, "PersistentVolumeClaim": CLAIMS}


def from_flags(flags: Flags, amounts: Mapping[str, int], ladder: LocalLadder) -> Json:
    flags = replace(flags, roles=new_run.roles(flags.wanted_roles, ladder.manifest))
    return _fitted(new_run.manifest(flags, amounts, {}), flags, ladder)


def from_manifest(given: Json, flags: Flags, amounts: Mapping[str, int], ladder: LocalLadder) -> Json:
    """NAME, the budget's flags, --pause, --goal, --verify, --protect and --env win over the manifest."""
    run = {key: copy.deepcopy(value) for key, value in given.items() if key != "status"}
    meta, spec = run["metadata"], run["spec"]
    if not spec.get("template"):
        raise Misuse("This run has no template, and so nothing to run. See `boundedrun wrap --help`.")
    name = flags.name or meta.get("name") or new_run.fresh_name(meta["generateName"])
    # The namespace that it has on a cluster is left out, so that `status NAME --local` finds it.
    run["metadata"] = {"name": name} | {key: meta[key] for key in ("labels", "annotations") if meta.get(key)}
    spec["budget"] |= {field: written(field, limit) for field, limit in amounts.items()}
    spec |= {field: value for field, value in {"goal": flags.goal, "pause": flags.pause}.items() if value}
    if check := (spec.get("verify") or {}) | new_run.check(flags):
        spec["verify"] = check
    if roles := spec.get("roles", ["worker"]):
        new_run.roles(roles, ladder.manifest)
    return _fitted(run, flags, ladder)


def create(cluster: Cluster, run: Json, files: LocalFiles) -> Json:
    is_preset = run["spec"].get("agent") and not main_container(run["spec"]["template"]).get("command")
    if is_preset:
        piped_input.refuse_for_a_preset()
        note(f"Warning: {run['spec']['agent']} will edit files and run commands as you, without asking.")
    keys = files.ladder.keys(run["spec"].get("roles", ["worker"]))
    cluster.may_create = True
    files.ladder.install(cluster, keys)
    for each in [*files.companions, *_claims(run["spec"])]:
        name = each["metadata"]["name"]
        metadata = {"name": name, "annotations": each["metadata"].get("annotations") or {}}
        url = path(_KINDS[each["kind"]], cluster.namespace, name)
        cluster.write("PATCH", url, each | {"metadata": metadata}, APPLY)
    if is_preset or not piped_input.is_piped():
        return creation.create(cluster, run)
    file, template = piped_input.new_file(Folder().inputs), run["spec"]["template"]
    template.setdefault("metadata", {}).setdefault("annotations", {})[stdin.ANNOTATION] = str(file)
    main_container(template)["stdin"] = True
    made = creation.create(cluster, run)
    piped_input.keep(file, lambda: runs.suspend(cluster, run["metadata"]["name"]))
    return made


def _fitted(run: Json, flags: Flags, ladder: LocalLadder) -> Json:
    spec, folder = run["spec"], Path.cwd()
    pod, agent = spec["template"]["spec"], main_container(spec["template"])
    asked = new_run.variables(flags.env, os.environ)
    hidden_keys.refuse_keys(asked, os.environ, ladder.variables())
    usual = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    for container in [*(pod.get("initContainers") or []), *pod["containers"]]:
        container.setdefault("workingDir", str(folder))
        _set_variables(container, usual, asked if container is agent else {})
    _check_program(spec, agent, asked.get("PATH"))
    # A claim of the user's own is on their cluster. Here the current folder stands in for it.
    workspace = spec.get("workspace") or {}
    if workspace.get("claimName") or (not workspace and (spec.get("verify") or {}).get("protect")):
        spec["workspace"] = {"claimName": _claim_name(folder)}
        _check_protected((spec.get("verify") or {}).get("protect") or [], folder)
    spec.setdefault("gracePeriod", _GRACE)
    spec.setdefault("freeze", True)  # Here its sidecar needs no image and no shared namespace.
    return ladder.serving(run)


def _set_variables(container: Json, usual: Mapping[str, str], asked: Mapping[str, str]) -> None:
    own = [each for each in container.get("env") or [] if each.get("name") not in asked]
    taken = {*asked, *(each.get("name") for each in own)}
    unset = {name: value for name, value in usual.items() if name not in taken}
    container["env"] = [*new_run.env_list(unset), *own, *new_run.env_list(asked)]


def _check_program(spec: Json, agent: Json, search_path: str | None) -> None:
    words = agent.get("command") or ([presets.load(spec["agent"]).program] if spec.get("agent") else [])
    if not words:
        raise Misuse(f"The container {agent['name']} needs a command: a local run has no image to give one.")
    is_found_later = agent["workingDir"] != str(Path.cwd()) or "$(" in str(words[0])
    if not (is_found_later or shutil.which(str(words[0]), path=search_path)):
        raise Failure(f"No program {words[0]!r} on your PATH, or it is not executable.")


def _check_protected(paths: Sequence[str], folder: Path) -> None:
    for each in paths:
        if not os.path.lexists(folder / each):
            raise Misuse(f"There is no {each!r} in {folder} to protect.")


def _claim_name(folder: Path) -> str:
    return f"folder-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}"


def _claims(spec: Json) -> list[Json]:
    """The claim that stands for the current folder, if the run uses it."""
    folder = Path.cwd()
    if spec.get("workspace") != {"claimName": _claim_name(folder)}:
        return []
    metadata = {"name": _claim_name(folder), "annotations": {volumes.HOST_FOLDER: str(folder)}}
    size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return [{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": size}]
