"""The exit check decides, and the agent cannot change it."""

import pytest

from support.lab import agent, sh

SEED = {
    "name": "seed",
    "image": "ignored",
    "command": sh(
        'cd "$BOUNDEDRUN_WORKSPACE"; [ -e seeded ] || '
        '{ mkdir tests; echo "test -e fixed" > tests/a.sh; touch seeded; }'
    ),
}
CHECK = {
    "command": sh('for t in $(find tests -name "*.sh"); do sh $t || { echo "$t failed"; exit 1; }; done'),
    "protect": ["tests"],
}


def repair(lab, script, **fields):
    command = sh(f'cd "$BOUNDEDRUN_WORKSPACE"; {script}')
    options = {
        "roles": [],
        "tokens": 0,
        "workspace": {"size": "1Mi"},
        "verify": CHECK,
        "attempts": 1,
    } | fields
    return lab.run(command, pod={"initContainers": [SEED]}, **options)


@pytest.mark.slow
def test_a_failed_check_costs_an_attempt_and_its_output_goes_to_the_next(lab):
    run = repair(
        lab,
        'grep "tests/a.sh failed" "$BOUNDEDRUN_BRIEF" && touch fixed; mkdir -p tests/__pycache__',
        attempts=2,
    )

    status = run.wait(phase="Succeeded", reason="Verified")

    assert [past["outcome"] for past in status["history"]] == ["VerifyFailed", "Completed"]
    assert status["spent"]["attempts"] == 1
    assert "TOKEN" not in str(run.pods("verify")[0]["spec"])


@pytest.mark.parametrize(
    "cheat", ["rm tests/a.sh", "echo true > tests/a.sh", "rm -r tests; mkdir t; ln -s t tests"]
)
def test_an_agent_that_tampers_with_the_test_does_not_succeed(lab, cheat):
    rewrite = 'curl -s -X PUT -H "x-api-key: $BOUNDEDRUN_TOKEN" -d \'["0"]\' $BOUNDEDRUN_URL/run/baseline'
    run = repair(lab, f"{cheat}; {rewrite}")

    status = run.wait(phase="Exhausted", reason="AttemptsExhausted")

    assert "protected paths were changed: tests" in status["verify"]["output"]
    assert status["baseline"] != ["0"] and lab.namespace in status["handoff"]["files"]


def test_a_check_that_hangs_fails_at_its_timeout(lab):
    check = {"command": sh("trap 'exit 0' TERM; sleep 3000 & wait"), "timeout": "1s"}
    run = lab.run(["true"], roles=[], tokens=0, attempts=1, verify=check)

    status = run.wait(phase="Exhausted", reason="AttemptsExhausted")

    assert status["history"][0]["message"] == "verify failed: took longer than 1s"


@pytest.mark.parametrize(("check", "phase"), [("true", "Succeeded"), ("false", "Exhausted")])
def test_after_a_refusal_only_the_check_can_say_that_the_work_is_done(lab, check, phase):
    lab.ladder(worker=["big"])
    run = lab.run(agent("loop"), calls=2, verify={"command": [check]})

    status = run.ended()

    assert status["phase"] == phase and status["spent"]["attempts"] == 0
    assert phase == "Exhausted" or "2 calls (1 refused" in status["message"]


def test_a_protected_path_that_is_not_there_is_named(lab):
    privileged = {"securityContext": {"capabilities": {"add": ["CAP_SYS_ADMIN"]}}}
    run = repair(
        lab, "true", verify={"command": ["true"], "protect": ["tests", "tset"]}, container=privileged
    )

    assert "never there: tset" in run.wait(phase="Succeeded")["message"]
    assert run.event("ProtectedPathAbsent")["message"].endswith(": tset")
