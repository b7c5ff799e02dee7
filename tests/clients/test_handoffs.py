"""An unmodified agent fills the handoff, hears of new work, and is paused in a loop."""

import json
import re
from itertools import count

import pytest

from boundedrun.dev.simulator import Reply
from clients import trials
from clients.scripts import call
from clients.subjects import SUBJECTS

pytestmark = pytest.mark.clients

ITEMS = {"Read the parser": "completed", "Fix the parser": "pending"}
NEW_WORK = "Mend the lexer too"


def first_id(turn):
    return re.search(r"Created task (\w+)", turn.tool_results[0])[1]


# Each is a list of turns. A turn gives its tool call, and may need an id from an earlier result.
TO_DO_LISTS = {
    "claude-code": [
        *(lambda _, text=text: call("TaskCreate", subject=text, description=text) for text in ITEMS),
        lambda _: call("TaskUpdate", taskId="1", status="completed"),
    ],
    "codex": [
        lambda _: call("update_plan", plan=[{"step": text, "status": to} for text, to in ITEMS.items()])
    ],
    "opencode": [
        lambda _: call(
            "todowrite",
            todos=[{"content": text, "status": to, "priority": "high"} for text, to in ITEMS.items()],
        )
    ],
    "gemini-cli": [
        *(
            lambda _, text=text: call("tracker_create_task", title=text, description=text, type="task")
            for text in ITEMS
        ),
        lambda turn: call("tracker_update_task", id=first_id(turn), status="closed"),
    ],
}


@pytest.mark.parametrize("name", TO_DO_LISTS)
def test_its_to_do_list_is_the_handoff_and_it_hears_what_is_sent_in_the_pause(name, site):
    turns = TO_DO_LISTS[name]

    def reply(turn):
        if (made := len(turn.tool_results)) < len(turns):
            return Reply(tool_calls=[turns[made](turn)])
        return SUBJECTS[name].step(0) if made == len(turns) else "All done."

    with trials.attempt(site, name) as tried:
        sim = tried.lab.sim
        sim.model(tried.subject.model, reply=reply)
        run = tried.start("1h", calls=len(turns) + 1)
        handoff = run.wait(trials.is_paused, trials.PATIENCE_SECONDS)["handoff"]
        assert (handoff["done"], handoff["remaining"]) == (["Read the parser"], ["Fix the parser"])

        run.patch(inbox=[{"id": "lexer", "text": NEW_WORK}], budget={"calls": 100})

        status = run.ended(phase="Succeeded", timeout=trials.PATIENCE_SECONDS)
        assert status["start"]["number"] == 1 and status["acknowledged"] == ["lexer"]
        assert NEW_WORK in json.dumps(sim.calls()[-1].body)
        assert {each.status for each in sim.calls()} == {200}


def test_a_cycle_that_differs_only_in_the_time_is_paused(site):
    numbers, cycle = count(), ["date +%T.%N; echo 2 failed", "echo No change"]

    with trials.attempt(site, "claude-code") as tried:
        model = tried.lab.sim.model(tried.subject.model)
        model.reply = lambda _: Reply(tool_calls=[call("Bash", command=cycle[next(numbers) % 2])])
        run = tried.start("1h", calls=60)

        assert run.wait(trials.is_paused, trials.PATIENCE_SECONDS)["reason"] == "NoProgress"
        assert tried.lab.sim.bill().calls <= 25

        model.reply = lambda _: "I give up."
        run.patch(resumes=1)
        assert run.ended(phase="Succeeded")["start"]["number"] == 1
