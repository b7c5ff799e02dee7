"""A batch's items and their runs. A change to one run takes the same work, however many items there are."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from boundedrun.api.batch import MAX_REMOVED, BatchItem, Counts, Turns
from boundedrun.core.batch.members import Limits, Member


def _extended(digest: str, name: str) -> str:
    return hashlib.sha256(f"{digest}/{name}".encode()).hexdigest()[:32]


class Roster:
    """An item has had its turn if its run exists, was seen to exist, or is in the stored `Turns`."""

    def __init__(self) -> None:
        self.members: dict[str, Member] = {}
        self.by_uid: dict[str, Member] = {}
        self.items: dict[str, BatchItem] = {}
        self.is_loaded = False
        self.active: dict[str, Member] = {}
        self.revivable: dict[str, Member] = {}
        """Those that the batch stopped, or whose ceiling it has since raised."""
        self.exhausted: dict[str, Member] = {}
        self.reasons = Counter[str]()
        self.likenesses = Counter[str]()
        """Of the failures since the batch was last resumed."""
        self.unconfirmed_pico = 0
        self._order: Sequence[BatchItem] = []
        self._each: Limits = {}
        self._resumes = 0
        self._taken: set[str] = set()
        self._succeeded: dict[str, str] = {}
        """The UID of each such item's run, if it is known."""
        self._succeeded_unseen = 0
        """Runs that succeeded and were deleted before this process began. Their names are not known."""
        self._deleted_uids: set[str] = set()
        """The answer to a request can bring a run after its watch has reported it deleted."""
        self._turns = Turns()
        self._removed: list[str] = []
        self._states = Counter[str]()

    def restore(self, items: Sequence[BatchItem], turns: Turns, booked: Collection[str]) -> int:
        """Takes in what status remembers, and returns how many items have had a turn but cannot be found."""
        digest = ""
        for item in items[: turns.prefix]:
            digest = _extended(digest, item.name)
        if digest == turns.digest:
            self._taken.update(item.name for item in items[: turns.prefix])
        self._taken.update(turns.removed)
        self._succeeded |= {name: "" for name, has_succeeded in turns.removed.items() if has_succeeded}
        seen = sum(uid not in booked for name, uid in self._succeeded.items() if name not in turns.removed)
        self._succeeded_unseen = max(turns.succeeded - seen, 0)
        return max(turns.taken - len(self._taken), 0)

    def load(self, items: Sequence[BatchItem], each: Limits, resumes: int) -> None:
        """Takes a new list or spec. This alone goes through every item."""
        self._order, self.items = items, {item.name: item for item in items}
        self._each, self._resumes, self.is_loaded = each, resumes, True
        self.revivable, self.exhausted = {}, {}
        self.reasons, self.likenesses, self._states = Counter(), Counter(), Counter()
        self._turns = Turns()
        # Those with no run come first, since nothing else tells of them after a restart.
        removed = sorted(self._taken.difference(self.items), key=lambda name: (name in self.members, name))
        self._removed = removed[:MAX_REMOVED]
        for name in self.items:
            self._count(name, +1)
        self._pass_taken_items()

    def unload(self) -> None:
        """Frees the list of a batch that has finished."""
        self.load([], {}, 0)
        self.is_loaded = False

    def see(self, member: Member) -> None:
        name, old = member.item, self.members.get(member.item)
        is_stale = old and (old.uid != member.uid or old.version >= member.version)
        if is_stale or member.uid in self._deleted_uids:
            return
        self._count(name, -1)
        self.members[name] = self.by_uid[member.uid] = member
        self.unconfirmed_pico += member.unconfirmed_pico - (old.unconfirmed_pico if old else 0)
        self._taken.add(name)
        if member.has_succeeded:
            self._succeeded[name] = member.uid
        _file(self.active, name, member if member.is_active else None)
        self._count(name, +1)
        self._pass_taken_items()

    def see_deleted(self, uid: str) -> None:
        if member := self.by_uid.pop(uid, None):
            self._deleted_uids.add(uid)
            self._count(member.item, -1)
            del self.members[member.item]
            self.active.pop(member.item, None)
            self._count(member.item, +1)

    def new_items(self) -> Iterator[BatchItem]:
        """The items that have had no turn, in order."""
        rest = (self._order[at] for at in range(self._turns.prefix, len(self._order)))
        return islice((item for item in rest if item.name not in self._taken), self._states["new"])

    @property
    def waiting(self) -> int:
        """How many items wait for the batch to start them."""
        return self._states["new"] + self._states["revivable"]

    @property
    def successes(self) -> int:
        return self._states["succeeded"] + self._unseen_successes

    def turns(self, booked: Collection[str]) -> Turns:
        holders = filter(None, map(self.by_uid.get, booked))
        unsettled = sum(member.has_succeeded and member.item in self.items for member in holders)
        return Turns(
            taken=len(self._taken),
            prefix=self._turns.prefix,
            digest=self._turns.digest,
            succeeded=self.successes - unsettled,
            removed={name: name in self._succeeded for name in self._removed},
        )

    def counts(self, booked: Collection[str] = ()) -> Counts:
        """`booked` has the UIDs of the runs that have their budgets."""
        states, total = self._states, len(self.items)
        running = sum(member.uid in booked for name, member in self.active.items() if name in self.items)
        return Counts(
            total=total,
            queued=self.waiting + states["active"] - running,
            running=running,
            succeeded=self.successes,
            exhausted=states["exhausted"],
            suspended=states["suspended"],
            deleted=states["deleted"] - self._unseen_successes,
        )

    @property
    def _unseen_successes(self) -> int:
        return min(self._succeeded_unseen, self._states["deleted"])

    def _count(self, name: str, sign: int) -> None:
        if name not in self.items:
            return
        member = self.members.get(name)
        goes_on = member is not None and member.can_go_on(self._each, self._resumes)
        self._states[state := self._state(name, member, goes_on)] += sign
        if member and goes_on:
            _file(self.revivable, name, member if sign > 0 else None)
        if member and member.failure and state == "exhausted":
            _file(self.exhausted, name, member if sign > 0 else None)
            self.reasons[member.failure.reason] += sign
            self.likenesses[member.failure.likeness] += sign * (member.batch_resumes == str(self._resumes))

    def _state(self, name: str, member: Member | None, goes_on: bool) -> str:
        if name in self._succeeded:
            return "succeeded"
        if member is None:
            return "deleted" if name in self._taken else "new"
        if member.is_active:
            return "active"
        return "revivable" if goes_on else "exhausted" if member.failure else "suspended"

    def _pass_taken_items(self) -> None:
        turns = self._turns
        while turns.prefix < len(self._order) and (name := self._order[turns.prefix].name) in self._taken:
            turns.prefix, turns.digest = turns.prefix + 1, _extended(turns.digest, name)


def _file(index: dict[str, Member], name: str, member: Member | None) -> None:
    if member:
        index[name] = member
    else:
        index.pop(name, None)
