"""The manual's examples run as they are written, and its links lead somewhere."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from boundedrun.api import reasons
from boundedrun.dev.simulator import Simulator
from support.cluster import Cluster
from support.lab import sh
from support.paths import ROOT

PAGES = [ROOT / "README.md", ROOT / "benchmarks/README.md", *sorted((ROOT / "docs").rglob("*.md"))]
ARCHITECTURE = ROOT / "docs/concepts/architecture.md"
SOURCE = ROOT / "operator/boundedrun"


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", (ROOT / page).read_text())


def _our_part(text):
    """An Argo workflow carries its run as text."""
    return (
        textwrap.dedent(inner[1]) if (inner := re.search(r"manifest: \|\n((?: {10}.*\n)+)", text)) else text
    )


def test_every_manifest_passes_the_api_server(cluster):
    manifests = [
        _our_part(text)
        for page in PAGES
        for text in blocks(page, "yaml")
        if "apiVersion: boundedrun.dev" in text
    ]

    applied = cluster.kubectl("create", "--dry-run=server", "-f", "-", input="---\n".join(manifests))

    assert applied.stdout.count("created") >= len(manifests) >= 2


@pytest.mark.slow
def test_the_quick_start(tmp_path):
    with Simulator(any_model=True) as sim, Cluster(tmp_path) as cluster:
        sim.model("gpt-5-mini", output_tokens=300)
        env = cluster.env | {"OPENAI_API_KEY": sim.key, "OPENAI_BASE_URL": f"{sim.url}/v1"}
        env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
        script = "".join(blocks("docs/tasks/quick-start.md", "sh"))

        done = subprocess.run(["bash", "-euc", script], env=env, capture_output=True, text=True)

        assert done.returncode == 0, done.stdout + done.stderr
        assert "TokensExhausted" in done.stdout and 0 < sim.bill().total_tokens <= 3000


@pytest.mark.slow
def test_the_resumable_loop(lab):
    [loop] = blocks("docs/tasks/agents.md", "python")
    lab.ladder(worker=["big"])
    run = lab.run(["python", "-c", loop], calls=2)
    assert run.ended(phase="Exhausted")["handoff"]["remaining"] == ["three"]

    run.patch(budget={"calls": 9})

    assert run.wait(phase="Succeeded") and lab.sim.bill().calls == 3


@pytest.mark.slow
def test_the_parent_and_its_children(lab):
    [agent] = blocks("docs/tasks/children.md", "python")
    lab.ladder(worker=["big"])
    run = lab.run(["python", "-c", agent], children={"env": ["TASK"]})

    assert run.wait(phase="Succeeded") and run.logs() == "parser looks fine\nserver looks fine\n"


def test_the_curl_calls(lab):
    [script] = blocks("docs/tasks/agents.md", "sh")

    status = lab.run(sh(f"set -e; {script}"), roles=[], tokens=0).wait(phase="Succeeded")

    assert status["checkpoint"]["state"] == '{"cursor": 42}'


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w\- ]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_readme_lists_every_page():
    listed = {ROOT / path for path in re.findall(r"\]\((docs/[^)#]+)", (ROOT / "README.md").read_text())}

    assert set((ROOT / "docs").rglob("*.md")) <= listed


def source_path(name):
    return ROOT / name if name.startswith(("tests/", "docs/", "operator/")) else SOURCE / name


def test_every_path_on_the_architecture_page_exists():
    paths = re.findall(r"`([\w/]+(?:\.py|\.md|/))`", ARCHITECTURE.read_text())

    assert paths and [path for path in paths if not source_path(path).exists()] == []


def test_every_name_on_the_architecture_page_is_defined_where_it_says():
    names = re.findall(r"`(\w+)`\s+(?:in|of)\s+`([\w/]+\.py)`", ARCHITECTURE.read_text())

    def is_defined(name, path):
        return re.search(rf"(?m)(def|class) {name}\b|^{name}\b", source_path(path).read_text())

    assert names and [pair for pair in names if not is_defined(*pair)] == []


def test_every_reason_of_a_run_is_listed():
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/concepts/runs.md").read_text()))

    assert {*reasons.Exhaustion, *reasons.Unserved, *reasons.Admission, *reasons.Activity} <= listed


def test_the_runbook_answers_every_exhaustion():
    answered = set(re.findall(r"`(\w+)`", (ROOT / "docs/tasks/runbook.md").read_text()))

    assert {*reasons.Exhaustion, *reasons.Unserved} - {reasons.Unserved.REQUESTS_REFUSED} <= answered
