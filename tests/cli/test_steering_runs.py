"""Edits to a run lose nobody else's, and what an agent wrote is only ever shown."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from boundedrun.api.run import BoundedRun
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.steering import follow, run_state
from support.cluster import manifest, shell


@pytest.fixture
def make(connected, cluster, namespace):
    """A run that has no pod, so that the test decides what happens to it."""

    def apply(name="job", labels=None, **spec):
        budget = {"tokens": "1.5M", "costUSD": 0.1, "wallTime": "90s", "attempts": 1}
        spec = {
            "suspend": True,
            "budget": budget,
            "template": {"spec": {"containers": [shell("true")]}},
        } | spec
        run = manifest("BoundedRun", name, "boundedrun.dev/v1alpha1", spec=spec)
        run["metadata"]["labels"] = labels or {}
        cluster.apply(run, namespace=namespace)
        return cluster.wait("runs", namespace, name, observedGeneration=1)

    return apply


def test_an_extension_adds_to_one_made_at_the_same_moment(cli, make, cluster, namespace, monkeypatch):
    make()
    write, rival = Cluster.write, [{"spec": {"budget": {"costUSD": 0.2}}}]

    def write_second(*args, **options):
        if rival:
            cluster.patch("runs", namespace, "job", rival.pop())
        return write(*args, **options)

    monkeypatch.setattr(Cluster, "write", write_second)
    cli("extend", "job", "--cost", 0.1, "--tokens", "50k", "--time", "1h", "--attempts", 2)
    budget = cluster.get("runs", namespace, "job")["spec"]["budget"]
    assert budget == {"tokens": "1.55M", "costUSD": 0.3, "wallTime": "1h1m30s", "attempts": 3}


def test_resume_ends_an_exhaustion_that_is_not_a_budgets(cli, make, cluster, namespace):
    make(suspend=False, ladder="absent", startTimeout="0.1s")
    assert "boundedrun resume job" in cli("wait", "job", code=3).stderr
    cli("resume", "job")
    cluster.wait("runs", namespace, "job", resumes=1)


def test_a_full_inbox_drops_only_finished_items(cli, refused, make, cluster, namespace):
    make(inbox=[{"id": f"i{number}", "text": "old"} for number in range(128)])
    assert "inbox is full" in refused("send", "job", "more")

    cluster.patch("runs", namespace, "job", {"status": {"acknowledged": ["i0", "i1"]}}, subresource="status")
    cli("send", "job", "add", "an", "index")
    cli("send", "job", "-", stdin="\ufefftwo\r\nlines\r\n".encode())
    inbox = cluster.get("runs", namespace, "job")["spec"]["inbox"]
    assert [item["id"] for item in inbox[:-2]] == [f"i{number}" for number in range(2, 128)]
    assert [item["text"] for item in inbox[-2:]] == ["add an index", "two\nlines"]


def test_an_inbox_that_is_full_by_size_drops_finished_items_too(cli, refused, make, cluster, namespace):
    text = "語" * 4096
    make(inbox=[{"id": f"i{number}", "text": text} for number in range(42)])
    assert "512 KiB" in refused("send", "job", text)

    cluster.patch("runs", namespace, "job", {"status": {"acknowledged": ["i0"]}}, subresource="status")
    cli("send", "job", text)
    assert cluster.get("runs", namespace, "job")["spec"]["inbox"][0]["id"] == "i1"


def test_runs_are_listed_by_label_phase_and_namespace(cli, make, namespace):
    make("a", {"team": namespace})
    make("b")
    assert cli("list", "-o", "name").stdout == "a\nb\n"
    assert cli("-A", "list", "-l", f"team={namespace}").stdout.splitlines()[1].split()[:3] == [
        namespace,
        "a",
        "Suspended",
    ]
    assert len(json.loads(cli("list", "--phase", "suspended", "-o", "json").stdout)["items"]) == 2
    assert cli("list", "--phase", "running").stdout == ""
    words = {"_BOUNDEDRUN_COMPLETE": "bash_complete", "COMP_WORDS": "boundedrun logs b", "COMP_CWORD": "2"}
    assert cli(env=words).stdout == "plain,b\n"


def test_what_cannot_be_done_is_one_line(refused, make):
    make("fix-tests")
    assert "Did you mean 'fix-tests'?" in refused("status", "fix-test")
    assert "Only an exhausted run" in refused("ack", "fix-tests")
    assert "no ceiling on calls" in refused("extend", "fix-tests", "--calls", 5)
    assert "less than or equal to 1000" in refused("extend", "fix-tests", "--attempts", 1000)
    assert "has not started" in refused("logs", "fix-tests")


def test_an_agents_words_are_never_escapes_or_markup(cli, make, cluster, namespace):
    words = "\x1b]0;title\x07 [bold]x[/] :smile: \u202e \x9b2J\r"
    make(goal=words)
    facts = {
        "checkpoint": {"sequence": 1, "step": words, "done": [words]},
        "provenance": {"lastError": words},
    }
    cluster.patch("runs", namespace, "job", {"status": facts}, subresource="status")
    plain = r"\x1b]0;title\x07 [bold]x[/] :smile: \u202e \x9b2J"
    markdown = r"\x1b\]0;title\x07 \[bold\]x\[/\] :smile: \u202e \x9b2J"
    for verb, shown in {"status": plain, "handoff": markdown, "provenance": plain}.items():
        assert shown in cli(verb, "job").stdout
        for options in ([], ["-o", "json"], ["-o", "yaml"]):
            assert not set("\x1b\x07\u202e\x9b\r") & set(cli(verb, "job", *options).stdout_bytes.decode())


def test_a_handoffs_next_step_reaches_the_cluster_that_was_named(cli, make):
    make()
    assert "kubectl patch boundedrun job" in cli("handoff", "job").stdout
    named = cli("handoff", "job", "--kubeconfig", "kubeconfig", "-o", "json").stdout
    assert json.loads(named)["next"] == "boundedrun resume job --kubeconfig kubeconfig"


def test_a_limit_past_the_largest_is_refused_plainly(refused, make):
    make()
    assert refused("extend", "job", "--attempts", 5000).endswith(
        "it: spec.budget.attempts: should be less than or equal to 1000."
    )


def test_an_edit_after_a_long_wait_does_not_blame_the_operator(make, cluster, namespace, monkeypatch):
    make()
    watch = SimpleNamespace(run=BoundedRun.model_validate(cluster.get("runs", namespace, "job")))
    clock, said = SimpleNamespace(now=0), []

    def wait(seconds):
        clock.now += 60
        if clock.now == 60:
            watch.run.metadata.generation += 1
        elif clock.now == 120:
            watch.run.status.phase = "Succeeded"

    watch.wait, watch.run.status.phase = wait, "Running"
    monkeypatch.setattr(follow, "time", SimpleNamespace(monotonic=lambda: clock.now))
    assert not list(follow.Follower(None, watch, 1, said.append).output())
    assert (clock.now, said) == (120, [])


def test_watching_fails_when_the_run_is_deleted(make, cluster, namespace):
    make(suspend=False, ladder="absent")
    command = [sys.executable, "-m", "boundedrun", "status", "job", "--watch"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as watching:
        assert watching.stdout.readline().startswith("Run")
        cluster.delete("runs", namespace, "job")
        assert watching.communicate()[1] == "Error: job was deleted.\n"
    assert watching.returncode == 1


def test_a_run_has_not_ended_while_its_status_is_old_or_its_check_may_pass(make):
    run = BoundedRun.model_validate(
        make(verify={"command": ["true"]})
        | {
            "status": {
                "phase": "Exhausted",
                "observedGeneration": 1,
                "start": {"number": 1, "job": "j", "createdAt": 0},
            }
        }
    )
    assert not run_state.has_ended(run)
    run.status.start.outcome = "Stopped"
    assert run_state.has_ended(run)
    run.metadata.generation = 2
    assert not run_state.has_ended(run)
