"""Which replica holds which grants, so that finding a dead one's does not mean reading every run."""

from collections.abc import Iterable, KeysView

from boundedrun.api.ledger import Grant


class GrantIndex:
    def __init__(self) -> None:
        self._of_run: dict[str, list[Grant]] = {}
        self._of_replica: dict[str, set[tuple[str, str]]] = {}

    @property
    def replicas(self) -> KeysView[str]:
        return self._of_replica.keys()

    def see(self, uid: str, grants: list[Grant]) -> None:
        for grant in self._of_run.pop(uid, ()):
            held = self._of_replica.get(grant.replica, set())
            held.discard((grant.id, uid))
            if not held:
                self._of_replica.pop(grant.replica, None)
        for grant in grants:
            self._of_replica.setdefault(grant.replica, set()).add((grant.id, uid))
            self._of_run[uid] = grants

    def held_by(self, replicas: Iterable[str]) -> dict[str, str]:
        """The UID of each grant's run, by the grant's id."""
        return dict(held for replica in replicas for held in self._of_replica.get(replica, ()))
