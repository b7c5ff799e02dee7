"""Volumes, as folders on this machine."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from boundedrun.api.fields import GROUP, Json
from boundedrun.dev.kubelet.launch import ConfigError, Read, contents, field, pick

TOKEN_VOLUME = "kube-api-access-"  # added by the API server; pods here get no way in to it
HOST_FOLDER = f"{GROUP}/host-folder"
"""A claim with this annotation stands for that folder of the user's, which is never removed."""


def claim_folder(root: Path, claim: Json) -> Path:
    return root / str(claim["metadata"]["namespace"]) / str(claim["metadata"]["uid"])


def remove(folder: Path) -> None:
    """Remove a folder that a pod wrote to, where it may have left read-only folders."""
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


class Volumes:
    """The volumes of one pod, each made when a container first mounts it."""

    def __init__(self, pod: Json, scratch: Path, claims: Path, read: Read) -> None:
        self._pod = pod
        self._scratch = scratch
        self._claims = claims
        self._read = read
        self._made: dict[str, Path] = {}

    async def mounts(self, container: Json) -> dict[str, Path]:
        """Each mountPath of the container, and the place that stands for it."""
        volumes = {volume["name"]: volume for volume in self._pod["spec"].get("volumes", [])}
        mounts = {}
        for mount in container.get("volumeMounts", []):
            name = mount["name"]
            if name.startswith(TOKEN_VOLUME):
                continue
            if "subPathExpr" in mount:
                raise ConfigError(
                    f'mount of "{name}": the embedded cluster supports subPath, not subPathExpr'
                )
            if name not in self._made:
                self._made[name] = await self._make(volumes[name])
            place = self._made[name] / mount.get("subPath", "")
            if "subPath" in mount and not place.exists():
                place.mkdir(parents=True)
            mounts[str(Path(mount["mountPath"]))] = place
        return mounts

    async def _make(self, volume: Json) -> Path:
        (kind,) = volume.keys() - {"name"}
        source = volume[kind]
        if kind == "hostPath":
            return _host_path(source)
        if kind == "persistentVolumeClaim":
            folder = await self._claimed(source["claimName"])
        else:
            folder = self._scratch / volume["name"]
            for path, data in (await self._files(kind, source)).items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(data)
                (folder / path).chmod(source.get("defaultMode", 0o644) | 0o600)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    async def _claimed(self, name: str) -> Path:
        claim = await self._read("persistentVolumeClaim", name)
        if claim is None:
            raise ConfigError(f'persistentvolumeclaim "{name}" not found')
        own = claim["metadata"].get("annotations", {}).get(HOST_FOLDER)
        return _host_path({"path": own, "type": "Directory"}) if own else claim_folder(self._claims, claim)

    async def _files(self, kind: str, source: Json) -> dict[str, bytes]:
        match kind:
            case "emptyDir":
                return {}
            case "secret" | "configMap":
                ref = {"name": source.get("secretName"), **source}
                entries = await contents(kind, ref, self._read)
                items = source.get("items") or [{"key": key, "path": key} for key in entries]
                picked = {item["path"]: pick(kind, ref, entries, item["key"]) for item in items}
                return {path: data for path, data in picked.items() if data is not None}
            case "downwardAPI":
                return {item["path"]: field(self._pod, item).encode() for item in source.get("items", [])}
            case "projected":
                parts = [await self._files(*entry) for part in source["sources"] for entry in part.items()]
                return {path: data for part in parts for path, data in part.items()}
        raise ConfigError(f"the embedded cluster does not support {kind} volumes")


def _host_path(source: Json) -> Path:
    path = Path(source["path"])
    if source.get("type") == "DirectoryOrCreate":
        path.mkdir(parents=True, exist_ok=True)
    elif source.get("type") == "FileOrCreate" and not path.exists():
        path.touch()
    elif source.get("type") and not path.exists():
        raise ConfigError(f"hostPath {path} does not exist")
    return path
