"""The command line shows an agent's own to-do list, and knows which inbox items its model has had."""

import pytest

from providers.turns import said, tool_turn

pytestmark = pytest.mark.slow


def test_the_list_is_shown_and_a_full_inbox_drops_what_the_model_has_had(lab, cli):
    lab.ladder(worker=["big"])
    run = lab.external(inbox=[{"id": f"i{number}", "text": "old"} for number in range(128)])
    plan = [{"step": "Parse \x1b[2J", "status": "completed"}, {"step": "Print", "status": "pending"}]
    turn = tool_turn("chat", "a", ("update_plan", {"plan": plan}, "Plan updated"))
    run.chat(messages=[said("chat", "Go"), *turn]).raise_for_status()
    run.wait(lambda status: status["todos"] and status["notices"][-1]["heardIn"] == 1)

    shown = cli("status", "run", "-n", lab.namespace).output
    cli("send", "run", "more", "-n", lab.namespace)

    assert "To-do list" in shown and "Print" in shown and "\x1b[2J" not in shown
    assert "128 items not yet finished, none still to be delivered" in shown
    assert [item["text"] for item in run.get()["spec"]["inbox"]] == ["more"]
