"""The history service. It extends the Kubernetes API, so the user's own kubeconfig reaches it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from boundedrun.cli.client.cluster import Cluster, path
from boundedrun.cli.client.connection import ApiFailure
from boundedrun.cli.client.transport import Json, NotFound
from boundedrun.cli.errors import Failure, Misuse
from boundedrun.kube.resources import HISTORY_VERSION, Resource

_RUNS, _REPORT = Resource(HISTORY_VERSION, "runs"), Resource(HISTORY_VERSION, "report")


class HistoryAway(Failure):
    """The history service is turned off, or is down."""


@dataclass(frozen=True)
class History:
    """An empty `namespace` means all of them, and an empty `uid` the newest run of that name.

    docs/reference/history-api.md has the shape of each answer.
    """

    cluster: Cluster

    def runs(
        self, namespace: str, deleted: bool = False, limit: int = 100, before: str | None = None
    ) -> Json:
        return self._get(path(_RUNS, namespace), deleted=deleted and "true", limit=limit, before=before)

    def run(self, namespace: str, name: str, uid: str = "") -> Json:
        return self._get(path(_RUNS, namespace, name), uid=uid)

    def calls(
        self,
        namespace: str,
        name: str,
        uid: str = "",
        order: str = "oldest",
        limit: int = 1000,
        after: str | None = None,
    ) -> Json:
        return self._get(
            f"{path(_RUNS, namespace, name)}/calls", uid=uid, order=order, limit=limit, after=after
        )

    def timeline(self, namespace: str, name: str, uid: str = "", points: int = 120) -> Json:
        return self._get(f"{path(_RUNS, namespace, name)}/timeline", uid=uid, points=points)

    def log(
        self, namespace: str, name: str, uid: str = "", start: int | None = None, part: str = "agent"
    ) -> Json:
        return self._get(f"{path(_RUNS, namespace, name)}/log", uid=uid, start=start, part=part)

    def transcript(
        self, namespace: str, name: str, uid: str = "", limit: int = 50, after: str | None = None
    ) -> Json:
        return self._get(f"{path(_RUNS, namespace, name)}/transcript", uid=uid, limit=limit, after=after)

    def report(self, namespace: str, by: Sequence[str], since: float) -> list[Json]:
        """`since` is in seconds before now."""
        answer = self._get(path(_REPORT, namespace), by=",".join(by), sinceSeconds=max(round(since), 1))
        return list(answer["items"])

    def _get(self, url: str, **query: object) -> Json:
        try:
            return self.cluster.get(url, **{key: str(value) for key, value in query.items() if value})
        except NotFound as error:
            raise NotFound(error.status, _as_sentence(error.message)) from None
        except ApiFailure as error:
            if error.status == 400:
                raise Misuse(_as_sentence(error.message.partition(": ")[2] + ".")) from None
            # A chart without the service grants nobody a right to its API, and RBAC is checked first.
            is_not_installed = error.status == 403 and HISTORY_VERSION.partition("/")[0] in error.message
            if error.status in (404, 502, 503, 504) or is_not_installed:
                raise HistoryAway(
                    "The history service is turned off, or is not answering. Budgets do not depend on it. "
                    "Ask the cluster's administrator to look at it."
                ) from None
            raise


def every_page(fetch: Callable[[str | None], Json]) -> Iterator[Json]:
    """`fetch` takes the cursor that the page before gave."""
    page = fetch(None)
    yield page
    while page["next"]:
        yield (page := fetch(page["next"]))


def _as_sentence(message: str) -> str:
    return message[:1].upper() + message[1:]
