"""The cluster that a verb acts on, as kubectl's options choose it."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any
from urllib.parse import quote

import click

from boundedrun.cli.client.connection import ApiFailure
from boundedrun.cli.client.transport import Json, Transport
from boundedrun.cli.errors import Failure, Misuse, did_you_mean
from boundedrun.kube.errors import ignoring
from boundedrun.kube.resources import APPLY, BATCHES, JSON, METADATA_ONLY, RUNS, Resource

USUAL_INSTALL_NAMESPACE = "boundedrun-system"
TABLE = f"{JSON};as=Table;v=v1;g=meta.k8s.io"
_MANAGER = "boundedrun-cli"
_WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
KIND_GIVEN = "boundedrun.kind"
"""The key in click's `meta` of what was typed before a slash in NAME."""
_PAGE = 2000
_OPTIONS = [
    click.option("-n", "--namespace", metavar="NAME", help="Default: the context's namespace."),
    click.option("--context", metavar="NAME", help="The kubeconfig context to use."),
    click.option("--kubeconfig", type=click.Path(exists=True, dir_okay=False), help="Default: $KUBECONFIG."),
    click.option("--local", is_flag=True, help="Use this machine instead of a cluster."),
]


@dataclass
class Cluster:
    """Connects at its first request, so a verb that needs no cluster needs no kubeconfig."""

    given_namespace: str | None
    context: str | None
    kubeconfig: str | None
    local: bool
    may_create: bool = False
    """Whether `--local` may make this machine's cluster if there is none yet."""

    @cached_property
    def transport(self) -> Transport:
        if not self.local:
            return Transport(self.kubeconfig, self.context)
        from boundedrun.cli.local import session

        if self.context or self.kubeconfig:
            raise Misuse("--local uses no cluster of yours. Leave out --context and --kubeconfig.")
        attached = session.attached(may_create=self.may_create)
        return Transport(str(click.get_current_context().with_resource(attached)), None)

    @property
    def namespace(self) -> str:
        return self.given_namespace or self.transport.default_namespace

    @cached_property
    def user(self) -> str:
        """The name by which the API server knows the user. Empty if it will not say."""
        with ignoring(403, 404):
            review = self.write("POST", _WHO_AM_I, {})
            return (
                "".join(filter(str.isprintable, review["status"]["userInfo"]["username"]))
                .encode()[:100]
                .decode(errors="ignore")
            )
        return ""

    def runs(self, name: str = "", *, everywhere: bool = False) -> str:
        return path(RUNS, "" if everywhere else self.namespace, name)

    def batches(self, name: str = "", *, everywhere: bool = False) -> str:
        return path(BATCHES, "" if everywhere else self.namespace, name)

    def get(self, url: str, accept: str = JSON, **query: str) -> Json:
        return self.transport.send("GET", url, query, {"Accept": accept})

    def has(self, url: str) -> bool:
        """False too for an object that the user may not read."""
        with ignoring(403, 404):
            return bool(self.get(url, METADATA_ONLY))
        return False

    def write(self, method: str, url: str, body: Json, kind: str = JSON, *, signed: bool = False) -> Json:
        """A write that got no answer is not sent again, since it may have been applied.

        A `signed` one names the user in its field manager, which is all that Kubernetes keeps of a writer.
        """
        manager = f"{self.user} with {_MANAGER}" if signed and self.user else _MANAGER
        query = {"fieldManager": manager} | ({"force": "true"} if kind == APPLY else {})
        return self.transport.send(method, url, query, {"Content-Type": kind}, body)

    def pages(self, url: str, accept: str = JSON, **query: str) -> Iterator[Json]:
        while True:
            page = self.get(url, accept, limit=str(_PAGE), **query)
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    def items(self, url: str, **query: str) -> list[Json]:
        return [item for page in self.pages(url, **query) for item in page["items"]]

    def names(self, url: str) -> list[str]:
        pages = self.pages(url, TABLE, includeObject="None")
        return [row["cells"][0] for page in pages for row in page["rows"] or ()]

    def similar(self, url: str, name: str) -> str:
        try:
            return did_you_mean(name, self.names(url))
        except ApiFailure:  # A user may be allowed to get objects, and not to list them.
            return ""

    def command(self, *words: str) -> str:
        """A command to suggest, which reaches the same cluster and namespace."""
        given = {"-n": self.given_namespace, "--context": self.context, "--kubeconfig": self.kubeconfig}
        options = [word for option, value in given.items() if value for word in (option, value)]
        return shlex.join(["boundedrun", *words, *options, *["--local"] * self.local])


def path(resource: Resource, namespace: str = "", name: str = "") -> str:
    for part in (namespace, name):
        if "/" in part or part in (".", ".."):
            raise Failure(f"{part!r} is not a name in Kubernetes.")
    return resource.path(quote(namespace, safe=""), quote(name, safe=""))


def _chosen(given: dict[str, Any]) -> Cluster:
    return Cluster(*map(given.pop, ("namespace", "context", "kubeconfig", "local")))


def cluster_options(verb: Callable[..., None]) -> Callable[..., None]:
    """Hands the verb a `Cluster` as its first argument."""

    @wraps(verb)
    def with_cluster(**given: Any) -> None:
        verb(_chosen(given), **given)

    for option in reversed(_OPTIONS):
        option(with_cluster)
    return with_cluster


def _run_names(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
    cluster = _chosen(dict(ctx.params))
    if cluster.local:  # Tab must not start a cluster.
        return []
    try:
        names = cluster.names(cluster.runs())
        with ignoring(403):
            names += cluster.names(cluster.batches())
        return [name for name in names if name.startswith(typed)]
    except Failure:
        return []


def _bare_name(ctx: click.Context, _: click.Parameter, name: str) -> str:
    """Takes `boundedrun.boundedrun.dev/NAME` too, as `kubectl get -o name` prints it."""
    ctx.meta[KIND_GIVEN], _slash, bare = (name or "").rpartition("/")
    if not bare and not ctx.resilient_parsing:
        raise click.BadParameter("it is empty")
    return bare


run_argument = click.argument("name", shell_complete=_run_names, callback=_bare_name)
