"""`boundedrun cp`, through the API server and the embedded kubelet."""

import hashlib
from pathlib import Path

import pytest

from support.cluster import eventually
from support.lab import IDLE, sh
from support.users import READ, kubeconfig_of, rule

WRITES = """cd "$BOUNDEDRUN_WORKSPACE"; mkdir -p out/empty; head -c 20000000 /dev/urandom > out/big
sha256sum out/big > out/sum; echo hello > './-a $(HOME) é.txt'; ln -s /etc/hostname out/link; """
WORKSPACE = {"workspace": {"size": "1Gi"}, "roles": []}


def test_a_folder_comes_out_of_a_finished_run(cli, lab):
    lab.run(sh(WRITES), **WORKSPACE).wait(phase="Succeeded")

    result = cli("cp", "run:out", "got")

    assert hashlib.sha256(Path("got/big").read_bytes()).hexdigest() in Path("got/sum").read_text()
    assert Path("got/empty").is_dir() and not Path("got/link").is_symlink()
    assert "2 files (20.0 MB)" in result.stdout and "out/link is a link to /etc/hostname" in result.stderr
    eventually(lambda: not lab.cluster.list("pods", lab.namespace, labels="boundedrun.dev/part=copy"))


@pytest.mark.slow
def test_files_come_out_of_a_running_and_of_a_stopped_run(cli, refused, lab):
    run = lab.run(sh(WRITES + IDLE[-1]), gracePeriod="1s", **WORKSPACE).started()
    eventually(lambda: run.pods()[-1]["status"]["phase"] == "Running" and "idle" in run.logs())

    cli("cp", "run:/workspace/-a $(HOME) é.txt", ".")
    assert Path("-a $(HOME) é.txt").read_text() == "hello\n"
    assert "The workspace has no missing" in refused("cp", "run:missing", ".")
    assert "Nothing was copied" in cli("cp", "run:out/link", ".", code=1).stderr
    assert run.status["phase"] == "Running" and run.status["start"]["number"] == 1

    run.patch(suspend=True)
    run.ended(phase="Suspended")
    cli("cp", "run:", "all")
    assert sorted(path.name for path in Path("all").iterdir()) == ["-a $(HOME) é.txt", "out"]


@pytest.mark.slow
def test_it_takes_the_callers_own_rights(refused, cli, lab, tmp_path):
    lab.run(sh('echo 1 > "$BOUNDEDRUN_WORKSPACE/a"'), **WORKSPACE).wait(phase="Succeeded")
    rights = [rule(READ, "boundedruns"), rule(READ, "pods", "persistentvolumeclaims", group="")]

    def copy(name):
        return (
            "cp",
            "run:a",
            "a",
            "--kubeconfig",
            kubeconfig_of(lab.cluster, lab.namespace, name, tmp_path, *rights),
        )

    assert 'cannot create resource "pods"' in refused(*copy("viewer"))
    rights.append(rule(["create", "delete"], "pods", group=""))
    assert "pods/exec" in refused(*copy("maker"))
    assert not Path("a").exists()
    rights.append(rule(["get", "create"], "pods/exec", group=""))
    cli(*copy("editor"))
    assert Path("a").read_text() == "1\n"


def test_a_run_with_no_files_says_why(refused, lab):
    lab.run(IDLE, "bare", suspend=True)
    lab.run(IDLE, "new", suspend=True, **WORKSPACE)

    assert "has no workspace" in refused("cp", "bare:a", ".")
    assert "has not started" in refused("cp", "new:a", ".")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "."], "Name the run and the path"),
        (["run:../etc", "."], "not inside /workspace"),
        (["run:/etc/passwd", "."], "not inside /workspace"),
        (["run:a", "no/such/folder"], "There is no folder"),
    ],
)
def test_bad_paths_are_refused_before_the_cluster_is_asked(refused, words, cause):
    assert cause in refused("cp", *words, code=2)
