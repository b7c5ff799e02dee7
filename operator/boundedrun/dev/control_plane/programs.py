"""The control plane's programs, fetched once from conda-forge into the user's cache."""

import asyncio
import logging
import os
import re
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from boundedrun.dev.errors import DevError
from boundedrun.dev.host.home import try_lock

log = logging.getLogger(__name__)

KUBERNETES = "1.34"
"""The version that is run, unless BOUNDEDRUN_KUBERNETES names another."""
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")


async def fetch(say: Callable[[str], object] = log.info) -> Path:
    """The folder that holds PROGRAMS. Only the first call on a machine uses the network."""
    cache, version = _cache(), _version()
    folder = cache / f"kubernetes-{version}"
    if _complete(folder):
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    with (cache / "fetch.lock").open("a") as lock:
        while not try_lock(lock.fileno()):  # another process holds it
            await asyncio.sleep(0.1)
        if not _complete(folder):
            scratch = cache / "fetching"
            shutil.rmtree(scratch, ignore_errors=True)  # what an interrupted fetch left
            news = f"Fetching Kubernetes {version} and etcd from conda-forge into {folder} (once)."
            installed = await _install(version, scratch, partial(say, news))
            # They need nothing else from their packages. Each appears whole or not at all.
            for name in PROGRAMS:
                (installed / name).replace(folder / name)
            shutil.rmtree(scratch)
    return folder


def _version() -> str:
    version = os.environ.get("BOUNDEDRUN_KUBERNETES") or KUBERNETES
    if not re.fullmatch(r"1\.[0-9]{1,3}", version):
        raise DevError(f"BOUNDEDRUN_KUBERNETES must be a minor version such as {KUBERNETES}, not {version!r}")
    return version


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "boundedrun"


def _complete(folder: Path) -> bool:
    return all((folder / name).is_file() for name in PROGRAMS)


async def _install(version: str, scratch: Path, on_found: Callable[[], object]) -> Path:
    """There is no list of platforms here: any for which conda-forge has the packages will do."""
    import rattler  # slow to import, and needed once
    from rattler import exceptions

    try:
        records = await rattler.solve(
            ["conda-forge"],
            [f"kubernetes-server={version}", f"kubernetes-client={version}", "etcd"],
            gateway=rattler.Gateway(cache_dir=scratch / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        on_found()
        await rattler.install(records, scratch / "env", cache_dir=scratch / "packages", show_progress=False)
    except exceptions.SolverError as error:
        raise DevError(
            f"conda-forge has no Kubernetes {version} control plane for {rattler.Subdir.current()}. "
            "Install the Helm chart in any cluster, such as kind (https://kind.sigs.k8s.io), "
            "and use `boundedrun wrap` or `run` there, without --local."
        ) from error
    except (exceptions.GatewayError, exceptions.InstallerError) as error:
        raise DevError(
            f"Cannot fetch Kubernetes from conda-forge; the first start needs it: {error}"
        ) from error
    return scratch / "env" / "bin"
