"""Tasks files give the same items however they were saved, or an error that names the line."""

import pytest

from boundedrun.core import tasks

ITEMS = [("a-1", 'Fix "it", now', {"REPO": "app"}), ("a-2", "Café\nmenu", {"REPO": "1.10"})]
CSV = 'name,goal,repo\na-1,"Fix ""it"", now",app\na-2,"Café\nmenu",1.10\n'
JSON_LINES = (
    '{"name": "a-1", "goal": "Fix \\"it\\", now", "env": {"REPO": "app"}}\n'
    '{"id": "a-2", "prompt": "Caf\\u00e9\\nmenu", "repo": 1.10}\n'
)
YAML = (
    """- {name: a-1, goal: 'Fix "it", now', env: {REPO: app}}\n"""
    '- {name: a-2, goal: "Café\\nmenu", repo: 1.10}\n'
)
SAVED = {
    "plain.csv": CSV,
    "excel.csv": "\ufeff" + CSV.replace("\n", "\r\n") + ",,\r\n",
    "de.csv": 'sep=;\nBacklog;;\n\n Name ; Goal ;Repo;\na-1;Fix "it", now;app;\n;;\na-2;"Café\nmenu";1.10;\n',
    "unicode.txt": 'name\tgoal\trepo\na-1\tFix "it", now\tapp\na-2\t"Café\nmenu"\t1.10\n',
    "pandas.csv": ',name,goal,repo\n0,a-1,"Fix ""it"", now",app\n1,a-2,"Café\nmenu",1.10\n',
    "joined.csv": CSV.replace("a-2", "name,goal,repo\na-2"),
    "chat.csv": f"```csv\n{CSV}```\n",
    "csv-on-stdin": CSV,
    "plain.jsonl": JSON_LINES,
    "noted.jsonl": f"// exported\n\n{JSON_LINES}",
    "list.json": "[\n" + JSON_LINES.replace("\n", ",\n", 1) + "]",
    "json-on-stdin": JSON_LINES,
    "plain.yaml": YAML,
    "keyed.yml": f"items:\n{YAML}",
    "documents.yaml": YAML.replace("- ", "---\n"),
    "yaml-on-stdin": f"# mine\ntasks:\n{YAML}",
}
BOMB = "- goal: x\n  a0: &a0 [x, x]\n" + "".join(f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
REFUSED = [
    ("t.csv", "Fix the parser\nFix the docs\n", "t.csv: no header has a column called goal or name"),
    ("t.csv", "name,goal\na,Fix it, now\n", "t.csv:2: cell 3 is under no heading"),
    ("t.csv", 'name,goal\na,"Fix it\nb,Test it\n', "t.csv:2: not valid CSV"),
    ("t.csv", 'name,goal\na,"x\ny"\na,z\n', "t.csv:4: the name 'a' is taken by line 2"),
    ("t.csv", "name,goal\na,x\nTotal: 1\n", "t.csv:3: this task has no goal"),
    ("t.csv", "goal,Repo,repo\nx,a,b\n", "t.csv:2: two fields would both be REPO"),
    ("t.jsonl", '{"goal": "x"}\n{"goal": "y"\n', "t.jsonl:3: not valid JSON"),
    ("t.jsonl", '{"goal": "x"}\n\n{"gaol": "y"}\n', "t.jsonl:3: this task has no goal"),
    ("t.jsonl", '{"goal": "\\ud800"}', "t.jsonl:1: a value is not Unicode text"),
    ("t.jsonl", '{"goal": "x", "env": {"A=B": "c"}}', "t.jsonl:1: 'A=B' cannot name a variable"),
    ("t.yaml", "- Fix it\n- Fix this: it is broken\n", "t.yaml:2: this task has no name or goal"),
    ("t.yaml", "- goal: x\n\tname: y\n", "t.yaml:2: not valid YAML: it is indented with a tab"),
    ("t.yaml", "- " * 900, "t.yaml: nested too deeply"),
    ("t.yaml", BOMB, "t.yaml: it is too large with its aliases written out"),
    ("t.txt", "x" * 16385, "t.txt:1: the goal has 16,385 characters"),
    ("t.txt", "x\n" * 10_001, "t.txt:10001: a batch takes at most 10,000 items"),
]


def read(file, text):
    return [(item.name, item.goal, item.env) for item in tasks.parse(file, text).items]


@pytest.mark.parametrize("file", SAVED)
def test_the_same_tasks_however_they_were_saved(file):
    assert read(file, SAVED[file]) == ITEMS


@pytest.mark.parametrize(("file", "text", "message"), REFUSED, ids=[message for *_, message in REFUSED])
def test_what_could_be_misread_is_refused(file, text, message):
    with pytest.raises(tasks.InvalidTasks) as refusal:
        tasks.parse(file, text)
    assert str(refusal.value).startswith(message)


def test_one_goal_a_line_takes_a_markdown_list():
    text = "# To do\n\n- [x] Old\n- [ ] Fix it,\n  and test it\n2. Name it, id it\n#12 is broken\n"
    found = tasks.parse("todo.md", text)
    assert [item.goal for item in found.items] == [
        "Fix it,\n  and test it",
        "Name it, id it",
        "#12 is broken",
    ]
    assert found.skipped == [(1, "a comment"), (3, "ticked off")]


def test_a_task_with_no_name_keeps_the_one_that_it_is_given_when_others_are_put_before_it():
    names = [name for name, *_ in read("t.txt", "Fix it\nFix it\n修复\n")]
    assert len(set(names)) == 3
    assert [name for name, *_ in read("t.txt", "New\nFix it\nFix it\n修复\n")][1:] == names


def test_an_issue_export_gives_its_title_and_body_as_the_goal():
    text = '[{"number": 12, "title": "Parser", "body": "It drops cells.", "labels": [{"name": "bug"}]}]'
    assert read("issues.json", text) == [("12", "Parser\n\nIt drops cells.", {"LABELS": '[{"name":"bug"}]'})]


def test_a_column_does_not_replace_a_variable_of_the_system():
    [(_, _, env)] = read("t.csv", "goal,path,Issue URL,env.http_proxy\nx,a.py,u,p\n")
    assert env == {"ITEM_PATH": "a.py", "ISSUE_URL": "u", "http_proxy": "p"}
