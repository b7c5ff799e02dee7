"""Finds a way from this machine to the cluster's gateway."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from boundedrun.api.fields import EXTERNAL_URL
from boundedrun.cli.client.cluster import Cluster, path
from boundedrun.cli.client.connection import ApiFailure
from boundedrun.cli.errors import Failure
from boundedrun.kube.resources import SERVICES

_SERVICE_URL = re.compile(r"(https?)://([-a-z0-9]+)\.([-a-z0-9]+)\.svc(?:\.[-.a-z0-9]+)?(?::[0-9]+)?/?")
_INSTEAD = "If the gateway has an address that this machine can reach, give it with --gateway."


@contextmanager
def reached(cluster: Cluster, pods_url: str, token: str) -> Iterator[str]:
    """Yields the gateway's address for a process here. `pods_url` is the one that pods are given."""
    if not (found := _SERVICE_URL.fullmatch(pods_url)):
        yield pods_url
        return
    scheme, name, namespace = found.groups()
    try:
        service = cluster.get(path(SERVICES, namespace, name))
    except ApiFailure as error:
        raise Failure(f"Cannot find the gateway. {error.message} {_INSTEAD}") from error
    if external_url := service["metadata"].get("annotations", {}).get(EXTERNAL_URL):
        yield external_url
        return
    from boundedrun.cli.wrapping import relay  # aiohttp is slow to import

    # The chart names the Service's port after its scheme.
    proxy = f"{SERVICES.path(namespace, f'{scheme}:{name}:{scheme}')}/proxy"
    try:  # A command should not find out at its first call that there is no way through.
        cluster.transport.send("GET", f"{proxy}/run/pause", {}, {relay.TOKEN_HEADER: token})
    except ApiFailure as error:
        raise Failure(f"Cannot reach the gateway. {error.message} {_INSTEAD}") from error
    with relay.serving(cluster.transport.connection, proxy, token) as url:
        yield url
