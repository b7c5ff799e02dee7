"""`batch`, `results`, and the verbs that steer a batch."""

import csv
import io
import json
import shlex
import sys
from pathlib import Path

import pytest
import yaml

from support.batches import CENT, Batch, named, price_calls_at_a_cent
from support.cluster import eventually, manifest
from support.lab import IDLE, VERSION, agent, sh


@pytest.fixture
def cents(lab):
    return price_calls_at_a_cent(lab)


def make(cli, lab, *args, **options):
    return cli("batch", "backlog", "--ladder", lab.ladder_name, "--image", "x", *args, **options)


def suggested(result):
    return shlex.split(result.output.rpartition("To go on:")[2])[1:]


def spec_of(cli, *args):
    return json.loads(cli("batch", "b", "-f", "t.txt", "--dry-run", "-o", "json", *args).stdout)["spec"]


@pytest.mark.slow
def test_a_batch_is_followed_extended_as_it_suggests_and_read(cli, cents):
    Path("tasks.csv").write_text("Name;Goal;Calls\r\na;Fix it;1\r\nb;Test it;3\r\nc;Ship it;1\r\n")
    budget = ["--cost", "0.04", "--each-cost", "0.02", "--parallel", "1"]
    ran = make(cli, cents, "-f", "tasks.csv", *budget, "--", *agent("spend"), code=3)
    assert [line.split()[:3] for line in ran.stdout.splitlines()] == [
        ["Succeeded", "a", "$0.01"],
        ["Exhausted", "b", "$0.02"],
    ]
    assert [line.split()[:3] for line in cli("results", "backlog").stdout.splitlines()[1:]] == [
        ["a", "Succeeded", "$0.01"],
        ["b", "Exhausted", "(CostExhausted)"],
        ["c", "Queued", "-"],
    ]
    assert "1 succeeded, 1 exhausted, 1 queued" in cli("status", "backlog").stdout
    assert "1 item waiting, beginning with c" in cli("handoff", "backlog").stdout
    assert cli("list", "-o", "name").stdout == "batch/backlog\n"
    assert cli("list", "backlog", "--phase", "exhausted", "-o", "name").stdout == "backlog-b\n"
    assert "backlog is a batch" in cli("provenance", "backlog", code=1).stderr
    cli("ack", "batch/backlog")

    cli(*suggested(ran))
    waited = cli("wait", "backlog", code=3)
    assert "ItemsExhausted" in waited.stdout
    assert cents.cluster.metrics().total("boundedrun_batch_exhausted", namespace=cents.namespace) == 1
    assert suggested(waited) == ["extend", "backlog", "--items", "--cost", "0.02"]
    cli("extend", "backlog", "--cost", "1")
    cli("extend", "backlog", "--items", "--cost", "0.04", "-f")
    rows = json.loads(cli("results", "backlog", "-o", "json").stdout)
    assert [(row["item"], row["goal"], row["costUSD"], row["result"]) for row in rows] == [
        ("a", "Fix it", 0.01, "1"),
        ("b", "Test it", 0.05, "3"),
        ("c", "Ship it", 0.01, "1"),
    ]
    assert cents.sim.bill().pico_usd == 7 * CENT


@pytest.mark.slow
def test_results_stay_text(cli, lab):
    texts = {"formula": '=cmd|"/c calc"!A1', "lines": 'one, "two"\nthree', "escape": "\x1b[2Jgone"}
    items = [{"name": name, "env": {"TEXT": text}} for name, text in texts.items()]
    Batch.make(lab, items, sh('printf %s "$TEXT" > "$BOUNDEDRUN_RESULT"')).ended("Succeeded")
    cells = [
        row["result"] for row in csv.DictReader(io.StringIO(cli("results", "batch", "-o", "csv").stdout))
    ]
    assert cells == ["'" + texts["formula"], texts["lines"], "\\x1b[2Jgone"]
    assert "\x1b" not in cli("results", "batch").stdout
    assert [row["result"] for row in json.loads(cli("results", "batch", "-o", "json").stdout)] == [
        *texts.values()
    ]


@pytest.mark.slow
def test_stop_and_resume_keep_the_order_and_what_was_stopped_by_hand(cli, lab):
    batch = Batch.make(lab, named("a", "b", "c"), IDLE, parallelism=2)
    batch.counted(running=2)
    cli("stop", "batch-a")
    batch.counted(running=2, suspended=1)
    cli("stop", "batch")
    cli("wait", "batch", code=4)
    cli("resume", "batch")
    batch.counted(running=2, suspended=1)
    batch.patch(parallelism=3)
    cli("resume", "batch")
    batch.counted(running=3)
    assert "with its items" in cli("delete", "batch").stdout
    eventually(lambda: not batch.runs())


@pytest.mark.slow
def test_many_items_go_in_config_maps_that_the_batch_owns_and_more_can_be_added(cli, refused, cents):
    Path("tasks.txt").write_text("".join(f"Task {n} {'é' * 100}\n" for n in range(9_999)))
    make(cli, cents, "-f", "tasks.txt", "--cost", "1", "--each-cost", "1", "-d", "--", *IDLE)
    batch = Batch(cents, "backlog")
    batch.counted(total=9_999, running=1)
    assert len(json.dumps(batch.get())) < 10_000

    with Path("tasks.txt").open("a") as file:
        file.write("One more\n")
    assert (
        "1 new item, and 9,999 it had already" in cli("batch", "backlog", "--add", "-f", "tasks.txt").stdout
    )
    batch.counted(total=10_000)
    assert "at most 10,000 items" in refused("batch", "backlog", "--add", "-f", "-", stdin="Too many")
    assert "backlog exists" in make(cli, cents, "-f", "tasks.txt", "--cost", "1", "--", "x", code=1).stderr
    cli("delete", "backlog")
    eventually(lambda: not cents.cluster.list("configmaps", cents.namespace, labels="boundedrun.dev/batch"))


@pytest.mark.slow
def test_an_extension_that_the_quota_refuses_changes_nothing(cli, refused, lab):
    quota = manifest("BudgetQuota", "team", VERSION, spec={"costUSD": {"perDay": 3}})
    lab.cluster.apply(quota, namespace=lab.namespace)
    batch = Batch.make(lab, named("a"), IDLE, total=1, each=2)
    batch.wait(reason="CostExhausted")
    assert "was not extended" in refused("extend", "batch", "--cost", "5")
    batch.wait(reason="CostExhausted")
    assert "To go on:" in refused("resume", "batch")


@pytest.mark.slow
def test_local_items_work_in_copies_of_the_folder(cli, shut_down, monkeypatch):
    Path("project/.venv").mkdir(parents=True)
    ladder = Path("ladder.yaml").absolute()
    monkeypatch.chdir("project")
    Path(".venv/pyvenv.cfg").touch()
    (packages := Path(".venv/lib/python3.11/site-packages")).mkdir(parents=True)
    (packages / "mine.pth").write_text(str(Path("src").absolute()))
    Path("notes").write_text("start\n")
    Path("tasks.jsonl").write_text('{"name": "a", "calls": 1}\n{"name": "b", "calls": 3}\n')
    script = f'echo "$BOUNDEDRUN_ITEM" >> notes; {shlex.join([sys.executable, *agent("spend")[1:]])}'
    flags = ["--local", "-f", ladder, "--key", "cloud=MY_KEY", "--alias", "worker=writer"]
    flags += [
        "--cost",
        "1",
        "--each-cost",
        "0.02",
        "--verify",
        'grep -x "$BOUNDEDRUN_ITEM" notes && test -d .venv && [ $PYTHONPATH = $BOUNDEDRUN_WORKSPACE/src ]',
    ]
    cli(
        "batch",
        "b",
        "-f",
        "tasks.jsonl",
        *flags,
        "--protect",
        "tasks.jsonl",
        "--",
        "sh",
        "-c",
        script,
        code=3,
    )
    cli("extend", "b", "--local", "--items", "--cost", "0.04")

    assert [Path(f".boundedrun/b/{item}/notes").read_text().split() for item in "ab"] == [
        ["start", "a"],
        ["start", "b", "b"],
    ]
    assert Path("notes").read_text() == "start\n"
    assert Path(".boundedrun/b/a/.venv").readlink() == Path(".venv").absolute()

    Path(".venv/claude").write_text('#!/bin/sh\n{ cat; cat notes; } > "$BOUNDEDRUN_RESULT"\n')
    Path(".venv/claude").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path(".venv").absolute()), prepend=":")
    preset = ["--local", "--ladder", ladder, "--key", "cloud=MY_KEY", "--cost", "1", "--agent", "claude-code"]
    assert "Fix it start" in cli("batch", "preset", "-f", "-", *preset, stdin="Fix it\n").stdout


def test_what_is_derived_lets_every_slot_be_used(cli):
    Path("t.txt").write_text("".join(f"Task {n}\n" for n in range(200)))
    spec = spec_of(cli, "--cost", "20", "--parallel", "8", "--agent", "claude-code")
    assert spec["budget"] == {"costUSD": 20, "tokens": "20000M", "wallTime": "24h"}
    assert spec["run"]["budget"] == {"costUSD": 0.29, "tokens": "290M", "wallTime": "30m", "attempts": 3}
    assert spec["run"]["agent"] == "claude-code" and len(spec["items"]) == 200
    free = spec_of(cli, "--cost", "0", "--tokens", "67M", "--calls", "670", "--image", "x")
    assert free["run"]["budget"].items() >= {"costUSD": 0, "tokens": "1M", "calls": 10}.items()
    Path("b.yaml").write_text(yaml.dump(manifest("BoundedBatch", "b", VERSION, spec=spec)))
    cli("validate", "b.yaml")


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        ("--cost 1", 2, "Give the tasks with -f"),
        ("-f t.txt", 2, "A batch needs a total"),
        ("-f t.txt --cost 1 --each-cost 2", 2, "--each-cost is more than --cost"),
        ("-f t.txt --cost 1 --add", 2, "Leave out --cost, --image"),
        ("-f empty.csv --cost 1", 1, "empty.csv holds no tasks"),
        ("-f t.xlsx --cost 1", 1, "Save the sheet of tasks as CSV"),
        ("-f t.txt -f again.txt --cost 1", 1, "again.txt: the name 'fix-it-"),
        ("-f names.csv --cost 1 --agent codex", 2, "--agent needs --goal"),
    ],
)
def test_mistakes_are_named_before_anything_is_made(refused, args, code, message):
    files = {
        "t.txt": "Fix it",
        "again.txt": "Fix it",
        "empty.csv": "name,goal",
        "t.xlsx": "",
        "names.csv": "name\na",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    assert message in refused("batch", "b", *args.split(), "--image", "x", code=code)
