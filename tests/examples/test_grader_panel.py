"""The recipe in which a builder's work goes to a panel of graders."""

import shlex

import pytest

from examples.manifests import EXAMPLES, finish, start
from support.paths import ROOT


@pytest.mark.slow
@pytest.mark.long
def test_the_panel_sends_work_back_and_no_grader_is_the_builder_or_another_grader(lab):
    lines = (EXAMPLES / "grader-panel/run.yaml").read_text().splitlines()
    [command] = [line.partition("kubectl")[2] for line in lines if "kubectl create" in line]
    words = [word.replace("--from-file=", f"--from-file={ROOT}/") for word in shlex.split(command)]
    lab.cluster.kubectl(*words, "--namespace", lab.namespace)
    judges = ["owl", "heron", "crane"]
    lab.sim.model("big", reply=lambda turn: "final" if "Too vague" in turn.user_text else "sketch")
    for judge in judges:
        lab.sim.model(judge, reply=lambda turn: "APPROVE" if "final" in turn.user_text else "Too vague")
    graders = {f"grader-{letter}": ["big", *judges] for letter in "abc"}
    lab.ladder(builder=["big"], **graders, spec={"independentRoles": [["builder", *graders]]})

    run = start(lab, "grader-panel")

    status = finish(run)
    assert status["result"] == "final" and status["children"]["asked"] == 6
    assert [lab.sim.bill(model).calls for model in ("big", *judges)] == [2, 2, 2, 2]
    assert run.wait(lambda status: status["spent"]["costUSD"] == pytest.approx(lab.sim.bill().usd))
