"""What one replica holds for one run."""

from collections.abc import Callable, Sized

from boundedrun.api.run import BoundedRun
from boundedrun.api.start import Start
from boundedrun.core.ratelimit.token_bucket import Bucket
from boundedrun.gateway.runs.claims import Claims
from boundedrun.gateway.runs.ledger_writer import LedgerWriter
from boundedrun.gateway.runs.start_state import Lasting, StartState
from boundedrun.kube.documents import Document
from boundedrun.kube.records import Records
from boundedrun.providers.call import Hints
from boundedrun.runtime.tasks import Tasks

WRITES_PER_SECOND = 20
"""Checkpoints and episode rounds each cost a write."""


class Session:
    """It only puts the parts together, and passes each new version of the run on to them."""

    def __init__(
        self,
        document: Document[BoundedRun],
        replica: str,
        records: Records,
        tasks: Tasks,
        spending_runs: Sized,
        on_change: Callable[["Session"], None],
        lasting: Lasting | None,
    ) -> None:
        self.document = document
        self.ledger = LedgerWriter(document, replica, tasks, spending_runs)
        self.claims = Claims(document, records.change_of(document.value), replica)
        self.hints = Hints()
        self.start_state = StartState(document.value, self.ledger, lasting)
        self.writes = Bucket(WRITES_PER_SECOND, burst=2 * WRITES_PER_SECOND)
        self.requests = 0
        self._on_change = on_change
        document.on_change = self._see
        self._see()

    @property
    def is_in_use(self) -> bool:
        return bool(self.requests or not self.ledger.is_closed)

    @property
    def may_owe_summary(self) -> bool:
        """The conversation that is kept for a summary is needed until its start has ended."""
        return bool(self.start_state.last_conversation and self.document.value.status.open_start)

    def _see(self) -> None:
        run = self.document.value
        if run.status.start and run.status.start.number != self.start_state.number:
            self.start_state = StartState(run, self.ledger)
        self.start_state.see(run)
        self.ledger.see(run)
        self._on_change(self)


def current_start(run: BoundedRun, digest: str) -> Start | None:
    """The start that a token's digest belongs to. The token of an earlier start's pod matches none."""
    start = run.status.start
    return start if start and start.token_hash == digest else None
