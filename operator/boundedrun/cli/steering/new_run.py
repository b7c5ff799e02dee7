"""The manifest that `run` makes from its flags."""

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from boundedrun import presets
from boundedrun.api.fields import API_VERSION, Json
from boundedrun.api.units import written
from boundedrun.cli.errors import Failure, Misuse, did_you_mean
from boundedrun.cli.options.agent import with_preset
from boundedrun.cli.options.amounts import FLAGS
from boundedrun.cli.options.pod_flags import PodFlags
from boundedrun.cli.steering import derived_ceilings

ATTEMPTS = 3
_NO_POD_FLAGS = PodFlags({}, {}, (), None, restricted=False)


@dataclass(frozen=True)
class Flags:
    name: str | None
    argv: Sequence[str]
    goal: str | None
    roles: Sequence[str]
    aliases: Mapping[str, str]
    ladder: str | None
    env: Sequence[str]
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    image: str | None = None
    verify: str | None = None
    protect: Sequence[str] = ()
    workspace: str | None = None
    pod: PodFlags = _NO_POD_FLAGS
    agent: str | None = None
    record: bool = False
    pause: str | None = None
    children: int | None = None
    child_env: Sequence[str] = ()

    @property
    def program(self) -> str | None:
        """What the run executes, unless that is its image's entrypoint."""
        return presets.load(self.agent).program if self.agent else next(iter(self.argv), None)

    @property
    def wanted_roles(self) -> list[str]:
        """The roles given with --role, and those that an alias points to."""
        return list(dict.fromkeys([*self.roles, *self.aliases.values()]))


def check_budget(given: Mapping[str, int]) -> None:
    if "costUSD" not in given:
        raise Misuse(
            "A run needs a budget. --cost DOLLARS is enough; for free models, --cost 0 --tokens COUNT."
        )
    if not given["costUSD"] and "tokens" not in given:
        raise Misuse("--cost 0 allows free models only, and says nothing of how much. Add --tokens COUNT.")


def roles(asked: Sequence[str], ladder: Json) -> list[str]:
    """Checked against the ladder, so that a typo fails now and not after `startTimeout`."""
    offered = list(ladder["spec"].get("roles", {}))
    for role in asked:
        if role not in offered:
            hint = did_you_mean(role, offered) or f" It has {', '.join(offered)}."
            raise Failure(f"The ladder has no role {role!r}.{hint}")
    usual = [role for role in ("worker", "builder") if role in offered][:1] or offered
    if not asked and len(usual) != 1:
        raise Misuse(f"Choose one of the ladder's roles with --role: {', '.join(offered) or 'it has none'}.")
    return list(asked or usual)


def variables(assignments: Sequence[str], environ: Mapping[str, str]) -> dict[str, str]:
    """From NAME=VALUE, or a bare NAME that is set here."""
    found = {}
    for name, equals, value in (assignment.partition("=") for assignment in assignments):
        if not equals and name not in environ:
            raise Misuse("--env takes NAME=VALUE, or the NAME of a variable that is set.")
        found[name] = value if equals else environ[name]
    return found


def manifest(flags: Flags, amounts: Mapping[str, int], env: Mapping[str, str]) -> Json:
    from_cost = derived_ceilings.from_cost(amounts["costUSD"])
    derived = {field: limit for field, limit in from_cost.items() if field not in amounts}
    limits = {"attempts": ATTEMPTS, **derived, **amounts}
    env = {**flags.pod.variables(), **env}
    agent = {
        "name": "agent",
        "image": flags.image or (None if flags.agent else "local"),
        "command": [_literal(word) for word in flags.argv],
        "env": env_list(env),
        **flags.pod.container_fields(),
    }
    spec = {
        "goal": flags.goal,
        "budget": {field: written(field, limits[field]) for field in FLAGS if field in limits},
        "pause": flags.pause,
        "ladder": flags.ladder,
        "roles": flags.wanted_roles,
        "aliases": dict(flags.aliases),
        "children": flags.children and _present({"max": flags.children, "env": list(flags.child_env)}),
        "verify": check(flags),
        "record": "Content" if flags.record else None,
        "workspace": flags.workspace and {"size": flags.workspace},
        "template": {"spec": _present({"containers": [_present(agent)], **flags.pod.pod_fields()})},
    }
    if flags.agent:
        spec = with_preset(spec, flags.agent)
    record = _present({derived_ceilings.ANNOTATION: derived_ceilings.record(derived)})
    marks = {"labels": dict(flags.labels), "annotations": {**flags.annotations, **record}}
    metadata = {"name": flags.name or fresh_name(flags.program or flags.image or ""), **_present(marks)}
    return {"apiVersion": API_VERSION, "kind": "BoundedRun", "metadata": metadata, "spec": _present(spec)}


def check(flags: Flags) -> Json:
    """The fields of `spec.verify` that the flags set."""
    command = flags.verify and ["sh", "-c", _literal(flags.verify)]
    return _present({"command": command, "protect": list(flags.protect)})


def env_list(env: Mapping[str, str]) -> list[Json]:
    return [{"name": name, "value": _literal(value)} for name, value in env.items()]


def fresh_name(program_or_image: str) -> str:
    program = PurePath(program_or_image).name.partition(":")[0]
    stem = re.sub("[^a-z0-9]+", "-", program.lower())[:30].strip("-")
    return f"{stem or 'run'}-{secrets.token_hex(3)[:5]}"


def _literal(word: str) -> str:
    """Kubernetes would turn `$$` into `$`, and fill in `$(NAME)`."""
    return re.sub(r"\$(?=[$(])", "$$", word)


def _present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}
