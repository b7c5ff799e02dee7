"""A replica that is short of memory forgets the runs that it can, and nothing that their agents need."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from boundedrun.api.ladder import LadderSpec
from boundedrun.core.routing.independence import Identity
from boundedrun.gateway.limits.memory import MIB, Memory
from boundedrun.gateway.runs.sessions import Sessions
from boundedrun.gateway.runs.start_state import Conversation
from boundedrun.kube.client import Kube
from boundedrun.kube.records import Records
from boundedrun.providers.protocols import PROTOCOLS
from boundedrun.runtime.tasks import Tasks


def ignore(*_):
    pass


@pytest.fixture
def run(lab):
    lab.ladder(worker=["big"])
    return lab.external()


@asynccontextmanager
async def crowded(run, megabytes=10):
    memory, tasks = Memory(), Tasks()
    memory.count_session("a crowd", {"status": "x" * megabytes * MIB})
    async with Kube.connect(run.cluster.kubeconfig) as kube:
        yield Sessions(kube, Records(kube, "default"), tasks, memory, "replica", ignore, ignore, ignore)
        await tasks.close()


async def test_a_run_is_not_forgotten_before_its_first_call_has_been_let_in(run):
    async with crowded(run) as sessions:
        checking = asyncio.create_task(sessions.authenticate(run.token, is_call=True))
        while not checking.done():
            sessions.forget_idle(0)
            await asyncio.sleep(0)
        session, _ = checking.result()
        assert not session.document.is_gone


async def test_a_forgotten_run_keeps_its_loops_and_its_wait_for_a_rung_until_its_next_start(run):
    async with crowded(run) as sessions:
        first, _ = await sessions.authenticate(run.token, is_call=True)
        first.start_state.note_rung_away("worker", 7)
        sessions.forget_idle(0)
        second, _ = await sessions.authenticate(run.token, is_call=True)
        assert first.document.is_gone and second.start_state.rung_away_since("worker", 9) == 7
        assert second.start_state.conversation.loops is first.start_state.conversation.loops

        sessions.forget_idle(0)
        run.exit(1)
        third, _ = await sessions.authenticate(run.started(2).token, is_call=True)
        assert third.start_state.rung_away_since("worker", 9) == 9


async def test_a_failed_call_does_not_withdraw_the_claim_that_a_forgotten_session_left_pending(run):
    ladder, model = LadderSpec.model_construct(), Identity("big", "big")
    async with crowded(run) as sessions:
        first, _ = await sessions.authenticate(run.token, is_call=True)
        assert await first.claims.stake(ladder, "builder", model)  # It answers, and that write is lost.
        sessions.forget_idle(0)

        second, _ = await sessions.authenticate(run.token, is_call=True)
        assert second is not first and await second.claims.stake(ladder, "builder", model)
        await second.claims.conclude("builder", model, worked=False)

        assert not await second.claims.stake(ladder, "grader", model)


@pytest.mark.parametrize(("megabytes", "is_kept"), [(10, True), (20, False)])
async def test_a_run_that_may_need_a_summary_is_kept_until_sessions_take_half(run, megabytes, is_kept):
    async with crowded(run, megabytes) as sessions:
        session, _ = await sessions.authenticate(run.token, is_call=True)
        session.start_state.last_conversation = Conversation(PROTOCOLS["chat"], "worker", "user: Count.")
        sessions.forget_idle(10**9)
        assert session.document.is_gone != is_kept
