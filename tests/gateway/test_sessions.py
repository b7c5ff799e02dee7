"""A replica that is short of memory forgets the runs that it can, and no others."""

import asyncio

from boundedrun.gateway.limits.memory import MIB, Memory
from boundedrun.gateway.runs.sessions import Sessions
from boundedrun.kube.client import Kube
from boundedrun.kube.records import Records
from boundedrun.runtime.tasks import Tasks


def ignore(*_):
    pass


async def first_call_amid_sweeps(kubeconfig, token):
    memory, tasks = Memory(), Tasks()
    memory.count_session("a crowd", {"status": "x" * 10 * MIB})
    assert memory.has_too_many_sessions
    async with Kube.connect(kubeconfig) as kube:
        sessions = Sessions(kube, Records(kube, "default"), tasks, memory, "replica", ignore, ignore, ignore)
        checking = asyncio.create_task(sessions.authenticate(token, is_call=True))
        while not checking.done():
            sessions.forget_idle(0)
            await asyncio.sleep(0)
        session, _ = checking.result()
        was_kept = not session.document.is_gone
        sessions.forget_idle(0)
        await tasks.close()
        return was_kept, session.document.is_gone


def test_a_run_is_not_forgotten_before_its_first_call_has_been_let_in(lab):
    lab.ladder(worker=["big"])
    token = lab.external().token
    assert asyncio.run(first_call_amid_sweeps(lab.cluster.kubeconfig, token)) == (True, True)
