"""From a container's spec to the command line, environment and folder of a process."""

import re
from base64 import b64decode
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from boundedrun.api.fields import Json
from boundedrun.dev.kubelet import stdin

Read = Callable[[str, str], Awaitable[Json | None]]  # (kind, name) to an object of the pod's namespace

SERVICE_URL = re.compile(r"http://boundedrun-gateway\.boundedrun-system\.svc(\.cluster\.local)?(:\d+)?")
LOOPBACK = "127.0.0.1"


class ConfigError(Exception):
    """The container cannot be made yet. It waits, and shows this message."""


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str]
    cwd: Path
    stdin: Path | None = None
    termination_log: Path | None = None


@dataclass(frozen=True)
class Host:
    """What stands on this machine for the things that a container would find in a cluster."""

    env: Mapping[str, str]
    cwd: Path
    gateway: str | None
    mounts: Mapping[str, Path]

    def localise(self, text: str) -> str:
        for mount in sorted(self.mounts, key=len, reverse=True):
            if text == mount or text.startswith(f"{mount}/"):
                text = f"{self.mounts[mount]}{text.removeprefix(mount)}"
                break
        return SERVICE_URL.sub(self.gateway, text) if self.gateway else text


async def plan(pod: Json, container: Json, host: Host, read: Read) -> Launch:
    if not container.get("command"):
        raise ConfigError(
            f'container "{container["name"]}" needs a command: the embedded cluster runs local programs '
            f"and ignores images, so it does not know the entrypoint of {container['image']}"
        )
    env = await _environment(pod, container, host, read)
    argv = [expand(host.localise(word), env) for word in container["command"] + container.get("args", [])]
    cwd = host.cwd / host.localise(container.get("workingDir", ""))
    source = container.get("stdin") and pod["metadata"].get("annotations", {}).get(stdin.ANNOTATION)
    termination_log = host.mounts.get(container.get("terminationMessagePath", ""))
    return Launch(argv, {**host.env, **env}, cwd, Path(source) if source else None, termination_log)


def expand(text: str, env: Mapping[str, str]) -> str:
    """Kubernetes' own substitution: `$(NAME)` where NAME is known, and `$$` for `$`."""
    return re.sub(r"\$\$|\$\(([^)]*)\)", lambda m: "$" if m[1] is None else env.get(m[1], m[0]), text)


async def _environment(pod: Json, container: Json, host: Host, read: Read) -> dict[str, str]:
    env = {}
    for source in container.get("envFrom", []):
        kind = "secret" if "secretRef" in source else "configMap"
        for key, data in (await contents(kind, source[f"{kind}Ref"], read)).items():
            env[source.get("prefix", "") + key] = host.localise(_text(data))
    for variable in container.get("env", []):
        if "valueFrom" not in variable:
            env[variable["name"]] = expand(host.localise(variable.get("value", "")), env)
        elif (value := await _value_from(pod, variable["valueFrom"], read)) is not None:
            env[variable["name"]] = host.localise(value)
    return env


async def _value_from(pod: Json, source: Json, read: Read) -> str | None:
    for kind in ("secret", "configMap"):
        if ref := source.get(f"{kind}KeyRef"):
            data = pick(kind, ref, await contents(kind, ref, read), ref["key"])
            return None if data is None else _text(data)
    return field(pod, source)


async def contents(kind: str, ref: Json, read: Read) -> dict[str, bytes]:
    """The entries of the Secret or ConfigMap that `ref` names."""
    found = await read(kind, ref["name"])
    if found is None:
        if ref.get("optional"):
            return {}
        raise ConfigError(f'{kind.lower()} "{ref["name"]}" not found')
    plain = found.get("data") if kind == "configMap" else None
    encoded = found.get("binaryData" if kind == "configMap" else "data")
    entries = {key: text.encode() for key, text in (plain or {}).items()}
    return entries | {key: b64decode(text) for key, text in (encoded or {}).items()}


def pick(kind: str, ref: Json, entries: Mapping[str, bytes], key: str) -> bytes | None:
    if key not in entries and not ref.get("optional"):
        raise ConfigError(f'couldn\'t find key {key} in {kind.lower()} "{ref["name"]}"')
    return entries.get(key)


def field(pod: Json, source: Json) -> str:
    """A value of the downward API."""
    if "fieldRef" not in source:
        kinds = ", ".join(sorted(source.keys() - {"path"}))
        raise ConfigError(f"the embedded cluster does not support {kinds}")
    path = source["fieldRef"]["fieldPath"]
    if match := re.fullmatch(r"metadata\.(\w+)\['(.+)'\]", path):
        return str(pod["metadata"].get(match[1], {}).get(match[2], ""))
    section, name = path.split(".")
    if section == "status":  # only addresses may be asked for
        return LOOPBACK
    if name in ("labels", "annotations"):
        raise ConfigError(f"the embedded cluster needs one key of {path}, as in {path}['KEY']")
    return str(pod[section].get(name, ""))


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")
