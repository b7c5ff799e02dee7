"""A run with no template budgets a process that is not ours."""

import base64

import pytest

from support.cluster import ApiError, eventually, manifest

slow = pytest.mark.slow


def test_one_token_serves_from_the_first_call_through_an_extension_to_a_reported_exit(lab):
    lab.ladder(worker=["big"])
    run = lab.external(calls=2)
    token, waiting = run.token, run.wait(phase="Running")
    assert waiting["tokenSecret"] == "boundedrun-token-run" and "startedAt" not in waiting["start"]
    assert run.request("GET", "/run").json()["left"]["wallSeconds"] == 600

    assert run.checkpoint(step=1).status_code == 200
    assert [run.chat().status_code for _ in range(2)] == [200, 200]
    assert "CallsExhausted" in run.chat().text
    assert "startedAt" in run.wait(phase="Exhausted", reason="CallsExhausted")["start"]

    run.patch(budget={"calls": 5})
    assert run.started(2).token == token
    eventually(lambda: run.chat().status_code == 200)
    assert run.request("GET", "/run").json()["checkpoint"]["step"] == 1
    run.exit(0)
    run.wait(phase="Succeeded")
    eventually(lambda: run.chat().status_code == 401)
    assert lab.sim.bill().calls == 3 and not run.jobs()


@slow
def test_an_exit_is_judged_by_the_usual_rules(lab):
    lab.ladder(worker=["big"])
    swallowed, failed = lab.external("swallowed", calls=1), lab.external("failed", attempts=1)
    swallowed.checkpoint(step=1)
    assert swallowed.chat().is_success and not swallowed.chat().is_success
    swallowed.exit(0)
    assert swallowed.ended(phase="Exhausted")["start"]["outcome"] == "Stopped"
    swallowed.patch(budget={"calls": 9})  # The report was on the first start, and cannot end the second.
    assert swallowed.started(2).wait(phase="Running")["start"].get("exitCode") is None

    failed.exit(7)
    assert "exit code 7" in failed.wait(phase="Exhausted", reason="AttemptsExhausted")["message"]


@slow
def test_wall_time_and_a_stop_end_the_calls_of_a_process_that_goes_on(lab):
    lab.ladder(worker=["big"])
    late, idle = lab.external("late", wallTime="1s"), lab.external("idle", wallTime="1s")
    assert late.chat().is_success
    late.wait(phase="Exhausted", reason="WallTimeExhausted")
    assert "WallTimeExhausted" in late.chat().text
    assert idle.status["phase"] == "Running"

    idle.patch(suspend=True)
    idle.wait(phase="Suspended")
    eventually(lambda: not idle.request("POST", "/v1/chat/completions", json={}).is_success)
    idle.patch(suspend=False, budget={"wallTime": "1m"})
    token = idle.token
    assert idle.started(2).token == token
    eventually(lambda: idle.chat().is_success)


@slow
def test_the_token_survives_an_operator_that_died_just_after_making_its_secret(lab):
    lab.ladder(worker=["big"])
    run = lab.external()
    token, operator = run.token, lab.cluster.operator
    with lab.cluster.paused(operator):
        unrecorded = {"status": {"tokenSecret": None, "start": {"launched": False}}}
        lab.cluster.patch("runs", lab.namespace, "run", unrecorded, subresource="status")
        lab.cluster.kill(operator)
    assert run.started().token == token and run.chat().is_success


@slow
def test_a_secret_left_by_an_earlier_run_of_the_name_is_replaced(lab):
    lab.ladder(worker=["big"])
    old = manifest("Secret", "boundedrun-token-run", data={"token": base64.b64encode(b"old").decode()})
    lab.cluster.apply(old | {"immutable": True}, namespace=lab.namespace)
    assert lab.external().chat().is_success


@pytest.mark.parametrize(
    ("fields", "has_template", "complaint"),
    [
        ({"verify": {"command": ["true"]}}, False, "spec.verify: .* needs spec.template"),
        ({"workspace": {"size": "1Gi"}}, False, "spec.workspace: .* needs spec.template"),
        ({"exit": {"start": 1, "code": 0}}, True, "only for a run with no template"),
    ],
)
def test_what_needs_a_pod_and_what_needs_none_do_not_mix(lab, fields, has_template, complaint):
    body = lab.manifest(["true"], **fields)
    if not has_template:
        del body["spec"]["template"]
    with pytest.raises(ApiError, match=complaint):
        lab.apply(body)


def test_a_run_cannot_shed_its_template_to_report_its_own_success(lab):
    run = lab.run(["true"], suspend=True)
    with pytest.raises(ApiError, match="cannot be added or removed"):
        run.patch(template=None, exit={"start": 1, "code": 0})
