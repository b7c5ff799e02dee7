"""`validate` gives the API server's verdict, and reads files as kubectl does."""

import json
from pathlib import Path

import pytest
import yaml

from boundedrun.api.crds import definitions
from boundedrun.cli.files import schema

RUN = """\
apiVersion: boundedrun.dev/v1alpha1
kind: BoundedRun
metadata:
  name: NAME
spec:
  goal: fix it
  budget:
    tokens: 5M
    costUSD: 2.50
    wallTime: 30m
    attempts: 3
  template:
    spec:
      containers:
        - {name: agent, image: my-agent}
"""
LADDER = """\
apiVersion: boundedrun.dev/v1alpha1
kind: FleetLadder
metadata:
  name: NAME
spec:
  providers:
    - {name: cloud, type: openai}
  roles:
    builder:
      - {provider: cloud, model: big}
"""


def run_with(*values):
    """Each `field: value` takes the place of that field, or else of the goal."""
    for value in values:
        field = value.partition(":")[0]
        old = next(
            (line for line in RUN.splitlines() if line.strip().startswith(f"{field}:")), "goal: fix it"
        )
        yield RUN.replace(old.strip(), value)


def ladder_with(old, *values):
    return [LADDER.replace(old, value) for value in values]


def priced(amount):
    return f"model: big, price: {{inputUSDPerMillion: {amount}, outputUSDPerMillion: 1}}"


VALID = [
    RUN,
    LADDER,
    "\ufeff# comment\n---\n" + RUN.replace("\n", "\r\n") + "---\n",
    json.dumps(yaml.safe_load(RUN.replace("fix it", "fix it 🙂")), indent="\t"),
    RUN + "status: {phase: Succeeded}\n",
    RUN.replace("image: my-agent", "image: my-agent, comand: [the, pod, spec, is, open]"),
    *run_with(
        "tokens: 0", "tokens: 1e6", "tokens: 1_000_000", "tokens: 0x10", "tokens: '12'", "tokens: 1.5k"
    ),
    *run_with("costUSD: 0", "costUSD: 1e-3", "costUSD: .5", "attempts: 3.0", "attempts: 0o7", "attempts: 08"),
    *run_with("wallTime: 1h30m", "wallTime: 2d", "gracePeriod: 0s", "fallback: 2m", "fallback: Never"),
    *run_with(
        "goal: 2024-01-02", "goal: 1:30", "goal: 'no'", "goal: !!str 12", "goal:", "goal: ~", "goal: é☃"
    ),
    *run_with(
        "suspend: y", "suspend: Off", "roles: []", "roles:", "aliases: {big: worker}", "cache: Deterministic"
    ),
    *run_with("workspace: {size: 1Gi}", "verify: {command: [pytest]}", "aliases: {1: worker, x: null}"),
    *run_with("goal: first\n  goal: second", "handoff: {<<: {summarize: true}}", "goal:\tafter a tab"),
    *ladder_with("model: big", priced(0), priced(3), priced(0.001), "model: 'a/b:7b', contextWindow: 128k"),
    *ladder_with("type: openai", "type: ollama, baseURL: 'http://gpu:11434'"),
    *ladder_with("name: NAME", "name: NAME\n  labels: {a.b/c: d, e: ''}\n  creationTimestamp: null"),
]
INVALID = [
    RUN.replace("    attempts: 3\n", ""),
    RUN.replace("spec:\n  goal", "sepc:\n  goal"),
    RUN.replace("kind: BoundedRun", "kind: BoundedRuns"),
    RUN.replace("v1alpha1", "v1"),
    RUN.replace(", image: my-agent", ""),
    RUN.replace("\n        - {name: agent, image: my-agent}", " []"),
    *run_with(
        "tokens: -1",
        "tokens: 5m",
        "tokens: 5K",
        "tokens: 1.5",
        "tokens: 1,000",
        "tokens:",
        "tokens: 1e16",
        "tokens: 1e20",
    ),
    *run_with(
        "costUSD: '2.50'", "costUSD: $2", "costUSD: -1", "costUSD: 1e7", "costUSD: .inf", "costUSD: yes"
    ),
    *run_with("wallTime: 30", "wallTime: 0s", "wallTime: 30 min", "wallTime: 1:30", 'wallTime: "30m\\n"'),
    *run_with("attempts: 0", "attempts: 1001", "attempts: 1.5", "attempts: '3'", "resumes: 1e19"),
    *run_with("goal: no", "goal: 12", "goal: [a]", "goal: " + "x" * 16385, "gaol: x", "gaol: null"),
    *run_with("suspend: 'true'", "cache: Off", "fallback: soon", "roles: [a b]", "roles: [null]", "roles: a"),
    *run_with('roles: ["a\\n"]', "aliases: {big: builder}", "ladder: Big", "verify: {command: []}"),
    *run_with("workspace: {}", "workspace: {size: 1GB}", "workspace: {size: 1Gi, claimName: c}"),
    *run_with("verify: {command: [x], protect: [tests]}", "inbox: [{id: a, text: b}, {id: a, text: c}]"),
    *run_with("workspace: {size: 1Gi}\n  verify: {command: [x], protect: [../x]}"),
    *ladder_with("model: big", priced(0.000003), priced(-1), "model: two words", "model: big, prize: 1"),
    *ladder_with("type: openai", "type: ollama", "type: OpenAI", "type: http, baseURL: 'http://a'"),
    *ladder_with("type: openai", "type: openai, baseURL: 'https://user:key@host'"),
    *ladder_with("provider: cloud", "provider: clod"),
    *ladder_with("builder:", "empty: []\n    builder:", "bad name:"),
    *ladder_with("name: NAME", "name: NAME_", "name: 12", "name: NAME\n  lables: {}", "labels: {}"),
    *ladder_with("name: NAME", "name: NAME\n  labels: {a: 1}", "name: NAME\n  labels: {a b: c}"),
]


def test_the_api_server_and_validate_agree(cli, cluster, tmp_path):
    cases = {f"case-{number}": text for number, text in enumerate(VALID + INVALID)}
    for name, text in cases.items():
        Path(f"{name}.yaml").write_bytes(text.replace("NAME", name).encode())

    made = cluster.kubectl("create", "--dry-run=server", "-o=name", "-f", tmp_path, check=False).stdout
    results = json.loads(cli("validate", ".", "-o", "json", code=1).stdout)

    by_server = {cases[line.partition("/")[2]] for line in made.split()}
    by_validate = {cases[result["name"]] for result in results if result["verdict"] == "valid"}
    assert by_server == set(VALID)
    assert by_validate == by_server
    assert len(results) == len(cases)


def test_every_keyword_of_the_crds_is_checked():
    def keywords(node):
        yield from node
        for child in (
            *node.get("properties", {}).values(),
            node.get("items"),
            node.get("additionalProperties"),
        ):
            yield from keywords(child or {}) if child else ()

    used = {
        keyword
        for crd in definitions()
        for keyword in keywords(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"])
    }
    structure = {"type", "properties", "items", "additionalProperties", "required", "enum", "default"}
    extensions = ("validations", "int-or-string", "list-type", "list-map-keys", "preserve-unknown-fields")
    assert used <= {
        "allOf",
        *schema.BOUNDS,
        *structure,
        "format",
        "description",
        *(f"x-kubernetes-{name}" for name in extensions),
    }


def test_a_misspelt_field_gets_its_line_and_a_suggestion(cli):
    Path("run.yaml").write_text(RUN.replace("NAME", "a").replace("costUSD", "costUsd").replace("30m", "30"))
    assert cli("validate", "run.yaml", code=1).stdout.splitlines() == [
        "run.yaml:7: spec.budget.costUSD: is required",
        "run.yaml:9: spec.budget.costUsd: unknown field. Did you mean 'costUSD'?",
        "run.yaml:10: spec.budget.wallTime: must be a duration with a unit (s, m, h or d), "
        "such as 90s, 30m or 1h30m, not 30",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_several_documents_are_read_however_they_were_saved(cli, encoding):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
    text = "---\n".join(["# empty\n", RUN, "", secret, LADDER]).replace("NAME", "a")
    assert cli("validate", "-", stdin=text.replace("\n", "\r\n").encode(encoding)).stdout.splitlines() == [
        "-: BoundedRun a is valid",
        "-: FleetLadder a is valid",
        "Skipped 1 object of other APIs.",
    ]


def test_the_items_of_a_list_are_checked(cli):
    items = [{"apiVersion": "boundedrun.dev/v1alpha1", "kind": "BoundedRun", "metadata": {"name": "a"}}]
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent="\t")
    assert cli("validate", "-", stdin=text, code=1).stdout == "-:5: spec: is required\n"


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a: [1\nb: 2", "-:2: not valid YAML"),
        (b"a: b\ngoal: caf\xe9", "-:2: this is not UTF-8"),
        (b"name: {{ .Values.name }}", "template"),
        (b"- " * 900 + b"x", "nested too deeply"),
        (LAUGHS.encode(), "more than 500,000 values"),
        (b"just words", "is not a Kubernetes object"),
        (b"# nothing\n", "No manifests"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(cli, data, cause):
    [line] = cli("validate", "-", stdin=data, code=1).output.splitlines()
    assert cause in line


def test_an_inbox_is_measured_as_the_api_server_measures_it(cli):
    run = json.loads(cli("run", "--dry-run", "-o", "json", "--cost", 1, "--image", "a").stdout)
    for text, items, code in [("語", 42, 0), ("語", 43, 1), ("<", 21, 0), ("<", 22, 1)]:
        run["spec"]["inbox"] = [{"id": f"i{number}", "text": text * 4096} for number in range(items)]
        said = cli("validate", "-", stdin=json.dumps(run), code=code).output
        assert ("512 KiB" in said) == bool(code)
