"""The command's environment: the user's own, with the run's token and the gateway in place of their keys."""

import base64
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from boundedrun.api.run import BoundedRun
from boundedrun.cli.client.cluster import Cluster, path
from boundedrun.cli.options import hidden_keys
from boundedrun.cli.views.output import note
from boundedrun.cli.wrapping import gateway
from boundedrun.controller.jobs.manifests import external_variables
from boundedrun.core.handoff import briefing
from boundedrun.dev.control_plane.components import direct_to_loopback
from boundedrun.kube.resources import SECRETS


@contextmanager
def environment(
    cluster: Cluster,
    run: BoundedRun,
    asked: Mapping[str, str],
    ladders_keys: Collection[str],
    url: str | None,
) -> Iterator[dict[str, str]]:
    """`asked` is from --env, and `url` from --gateway."""
    start, name = run.status.start, run.status.token_secret
    assert start and name
    # The Secret has all the variables, but others may write to it, and must not set any on this machine.
    data = cluster.get(path(SECRETS, cluster.namespace, name))["data"]
    token, pods_url = (base64.b64decode(data[key]).decode() for key in ("token", "BOUNDEDRUN_URL"))
    with ExitStack() as stack:
        url = url or stack.enter_context(gateway.reached(cluster, pods_url, token))
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="boundedrun-")))
        (folder / "brief.txt").write_text(briefing.brief(run), encoding="utf-8")
        (folder / "result").touch()
        env = hidden_keys.without_keys(os.environ, ladders_keys) | direct_to_loopback() | dict(asked)
        env |= external_variables(run, start, url.rstrip("/"), token, own=asked)
        env |= {
            "BOUNDEDRUN_ATTEMPT": str(start.number),
            "BOUNDEDRUN_BRIEF": str(folder / "brief.txt"),
            "BOUNDEDRUN_RESULT": str(folder / "result"),
        }
        if withheld := sorted(os.environ.keys() - env.keys()):
            note(f"The command does not get these, which could pay for a model: {', '.join(withheld)}.")
        yield env
