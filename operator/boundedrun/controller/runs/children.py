"""Makes the children that agents have asked for, and stops and resumes them with their parents."""

from collections import defaultdict
from functools import partial
from math import inf

from boundedrun.api.children import ChildRequest
from boundedrun.api.fields import Json
from boundedrun.api.run import BoundedRun
from boundedrun.controller.accounts.holders import Holders
from boundedrun.controller.jobs import causes
from boundedrun.controller.workqueue import Item, WorkQueue
from boundedrun.core.children import child_runs
from boundedrun.core.routing import independence
from boundedrun.core.routing.independence import Change
from boundedrun.core.start.facts import Clock
from boundedrun.kube.client import Kube
from boundedrun.kube.documents import Document
from boundedrun.kube.errors import ApiError, ignoring
from boundedrun.kube.informer import key_of
from boundedrun.kube.records import Records
from boundedrun.kube.resources import RUNS

_TRY_AGAIN_SECONDS = 5


class Families:
    def __init__(self, kube: Kube, records: Records, holders: Holders, queue: WorkQueue) -> None:
        self._kube, self._records, self._holders, self._queue = kube, records, holders, queue
        self._children: defaultdict[str, dict[str, None]] = defaultdict(dict)
        """The UIDs of the children that have not finished, oldest first, by their parent's."""
        self._stopped: dict[str, bool] = {}

    def see(self, run: BoundedRun) -> None:
        uid, children = run.metadata.uid, run.status.children
        if run.spec.is_child and run.spec.parent:
            self._children[run.spec.parent.uid][uid] = None
        if children and self._stopped.get(uid) != children.stopped:
            self._stopped[uid] = children.stopped
            for child in self._children.get(uid, ()):
                self._queue.wake(child)

    def forget(self, raw: Json) -> None:
        uid, parent = raw["metadata"]["uid"], raw["spec"].get("parent", {}).get("uid")
        self._stopped.pop(uid, None)
        if parent in self._children:
            self._children[parent].pop(uid, None)
            if not self._children[parent]:
                del self._children[parent]

    def see_deleted(self, run: BoundedRun) -> None:
        """A record of who built that only this run's tree shared is of no use without it."""
        if run.spec.children and not run.spec.change:
            key = f"{run.metadata.namespace}/{independence.change_of(run)}"
            self._queue.add(key, Item(f"deleting the record of {key}", partial(self._delete_record, key)))

    async def tend(self, document: Document[BoundedRun], clock: Clock) -> None:
        run = document.value
        parent = (
            self._holders.documents.get(run.spec.parent.uid)
            if run.spec.parent and run.spec.is_child
            else None
        )
        if parent and (edit := child_runs.edit_to_follow(run, parent.value)):
            with ignoring(404):
                await self._kube.patch(RUNS, *key_of(document.raw), edit)
        children = run.status.children
        if children and not children.stopped:
            for request in [each for each in children.requests if not each.refused]:
                if not await self._make(document, request):
                    clock.wake_at(clock.now + _TRY_AGAIN_SECONDS)
                    return

    async def _make(self, document: Document[BoundedRun], request: ChildRequest) -> bool:
        """False if a ResourceQuota is full. The name follows from the request, so no child is made twice."""
        child = child_runs.manifest(document.value, document.raw["spec"], request)
        refusal, is_repeat = None, False
        try:
            await self._kube.create(RUNS, child)
        except ApiError as error:
            if error.status == 409:
                found = await self._kube.get(RUNS, *key_of(child)) or child
                is_repeat = found["metadata"].get("annotations", {}).get(child_runs.REQUEST_ID) != request.id
            elif causes.is_lack_of_room(str(error)):
                return False
            elif error.transient:
                raise
            else:
                refusal = f"the API server refused it: {error}"

        def conclude(run: BoundedRun) -> None:
            children = run.status.children
            stored = (
                next((each for each in children.requests if each.id == request.id), None)
                if children
                else None
            )
            if children and stored and refusal:
                stored.refused, stored.goal, stored.env = refusal, "", {}
            elif children and stored:
                children.requests.remove(stored)
                children.asked -= is_repeat

        await document.update(conclude)
        return True

    async def _delete_record(self, key: str) -> float:
        await self._records.delete(Change, key)
        self._queue.remove(key)
        return inf
