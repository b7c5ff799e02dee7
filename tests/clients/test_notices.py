"""Real agents keep a to-do list, get stuck, are sent a hint, are asked to wrap up, and go on afterwards."""

import re
from itertools import pairwise

import pytest

from boundedrun.dev.simulator import Reply
from clients.scripts import call
from clients.subjects import SUBJECTS
from clients.trials import Attempt, Site
from examples.manifests import finish, workspace
from gateway.test_notices import percents, prompt_of, text_of

pytestmark = pytest.mark.clients

HINT = "Stop running that, and count instead"
FAILING = "date -Ins; echo attempt $RANDOM failed, pid $$; exit 1"


def whole_list(tool, items, text, **others):
    states = {"Parse": "completed", "Print": "in_progress"}
    listed = [{text: step, "status": state, **others} for step, state in states.items()]
    return [lambda _: [call(tool, **{items: listed})]]


def geminis_update(turn):
    return [
        call("tracker_update_task", id=re.search(r"task (\w+)", turn.tool_results[0])[1], status="closed")
    ]


PLANS = {
    "claude-code": [
        lambda _: [call("TaskCreate", subject=step, description="A step") for step in ("Parse", "Print")],
        lambda _: [call("TaskUpdate", taskId="1", status="completed")],
    ],
    "codex": whole_list("update_plan", "plan", "step"),
    "opencode": whole_list("todowrite", "todos", "content", priority="high"),
    "gemini-cli": [
        lambda _: [call("tracker_create_task", title="Parse", description="A step", type="task")],
        lambda _: [call("tracker_create_task", title="Print", description="A step", type="task")],
        geminis_update,
    ],
}


class Obedient(Attempt):
    """Its model plans, then repeats two commands until it gets the hint, and stops when it is asked to."""

    def _reply(self, turn):
        request = self.lab.sim.requests[-1]
        if request.probe or not turn.tools:
            return "Here."
        self.asked.append(request)
        number, text = len(self.asked), text_of(request)
        if number <= len(PLANS[self.name]):
            return Reply(tool_calls=PLANS[self.name][number - 1](turn))
        if "Save your work" in text:
            return "Finished." if "Do not wrap up" in text else "Print remains."
        [step] = SUBJECTS[self.name].step(number).tool_calls
        if HINT in text:
            return Reply(tool_calls=[step])
        command = FAILING if number % 2 else "echo same"
        return Reply(tool_calls=[type(step)(step.name, re.sub(r"echo .*/'", command, step.arguments))])


@pytest.mark.parametrize("name", PLANS)
def test_it_hands_off_without_knowing_of_us(name, lab, clients):
    trial = Obedient(Site(None, clients.variables, workspace, None), lab, name)
    run = trial.start("1h", calls=40)

    status = run.wait(lambda status: status["phase"] in ("Exhausted", "Succeeded"), timeout=200)
    assert status["reason"] == "NoProgress", run.logs()
    assert len(trial.asked) - len(PLANS[name]) <= 26
    run.patch(inbox=[{"id": "hint", "text": HINT}], resumes=1)

    status = finish(run, "Exhausted")
    assert status["start"]["exitCode"] == 0 and "asked to wrap up" in status["message"]
    assert status["handoff"]["done"] == ["Parse"] and status["handoff"]["remaining"][0] == "Print"
    for earlier, later in pairwise(trial.asked):
        assert prompt_of(later)[: len(prompt_of(earlier))] == prompt_of(earlier)
    run.patch(budget={"calls": 200})

    assert run.wait(phase="Succeeded", timeout=200)["acknowledged"] == ["hint"]
    assert percents(trial.asked[-1]) == ["50", "80", "95"]
    assert text_of(trial.asked[-1]).count("has sent message hint") == 1
    assert {request.status for request in trial.asked} == {200}
