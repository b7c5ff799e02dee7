"""What an agent writes to $BOUNDEDRUN_RESULT is kept in its run's status."""

import pytest

from support.lab import sh


def test_the_result_is_what_the_agent_wrote(lab):
    run = lab.run(sh('printf \'{"score": 0.9}\\né\' > "$BOUNDEDRUN_RESULT"'), roles=[])
    assert run.wait(phase="Succeeded")["result"] == '{"score": 0.9}\né'


@pytest.mark.slow
def test_a_result_belongs_to_the_last_start_and_has_at_most_4_kib(lab):
    script = '[ "$BOUNDEDRUN_ATTEMPT" = 2 ] || { printf "%05000d\\377end" 0 > "$BOUNDEDRUN_RESULT"; exit 1; }'
    run = lab.run(sh(script), roles=[], attempts=1, container={"terminationMessagePath": "/tmp/own"})
    status = run.wait(phase="Exhausted")
    assert status["result"] == "0" * 4092 + "\N{REPLACEMENT CHARACTER}end"
    assert status["history"][0]["message"] == "exit code 1"

    run.patch(budget={"attempts": 2})
    assert "result" not in run.wait(phase="Succeeded")
