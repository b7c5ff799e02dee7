"""Only the user who started the console gets in. Its cluster here is a port of our own that takes no call."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from support.cluster import eventually
from support.console import console

STOP = "runs/default/run/stop"


@pytest.fixture(scope="module")
def kubeconfig(tmp_path_factory):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        config = {
            "current-context": "away",
            "clusters": [
                {"name": "away", "cluster": {"server": f"http://127.0.0.1:{deaf.getsockname()[1]}"}}
            ],
            "users": [{"name": "me", "user": {"token": "my-secret-token"}}],
            "contexts": [{"name": "away", "context": {"cluster": "away", "user": "me"}}],
        }
        file = tmp_path_factory.mktemp("away") / "kubeconfig"
        file.write_text(json.dumps(config))
        yield file


@pytest.fixture(scope="module")
def ui(kubeconfig):
    with console("ui", "--kubeconfig", kubeconfig) as opened:
        yield opened


def test_without_the_key_nothing_is_served(ui):
    with httpx.Client(trust_env=False, headers={"Origin": ui.origin}) as stranger:
        pages = [
            ui.origin,
            *(ui.root + path for path in ("", "?key=", "?key=é", "spend.csv", "static/frame.css")),
        ]
        answers = [*map(stranger.get, pages), stranger.post(ui.root + STOP)]

    assert {answer.status_code for answer in answers} == {403}
    assert not any(ui.root.split("/")[3] in answer.text or answer.cookies for answer in answers)


def test_the_key_leaves_the_address_and_the_cookie_goes_only_to_a_secret_path(ui):
    answer = httpx.get(ui.url, trust_env=False)

    path = httpx.URL(ui.root).path
    assert answer.headers["Location"] == path and len(path) > 16
    assert {"HttpOnly", f"Path={path.rstrip('/')}", "SameSite=Lax"} <= set(
        answer.headers["Set-Cookie"].split("; ")
    )


@pytest.mark.parametrize("origin", [None, "null", "https://other.example", "http://127.0.0.1:1"])
def test_a_button_works_only_from_the_consoles_own_pages(ui, origin):
    assert ui.web.post(STOP, headers={"Origin": origin} if origin else {}).status_code == 403
    assert ui.web.get(STOP).status_code == 405


def test_another_name_for_this_machine_is_refused(ui):
    assert ui.web.get(ui.url, headers={"Host": "rebound.example"}).status_code == 403


def test_it_listens_on_loopback_alone(ui):
    port = f":{httpx.URL(ui.url).port:04X}"
    lines = [
        line.split() for name in ("tcp", "tcp6") for line in Path("/proc/net", name).read_text().splitlines()
    ]

    assert [line[1] for line in lines if line[1].endswith(port) and line[3] == "0A"] == [f"0100007F{port}"]


@pytest.mark.parametrize(
    "path", ["", "runs", "batches", "ladders", "quotas", "spend", "deleted", "runs/a/b/logs"]
)
def test_every_page_says_that_the_cluster_is_away(ui, path):
    page = eventually(lambda: "The cluster is away" in (answer := ui.web.get(path)).text and answer)

    assert page.status_code in (200, 503) and "connection refused" in page.text
    assert "Nothing needs you" not in page.text and "No runs yet" not in page.text
    assert (
        "my-secret-token" not in page.text
        and "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    )


@pytest.mark.parametrize(
    ("verb", "fields", "cause"),
    [
        ("extend", {"costUSD": "-5"}, "is not a number of dollars"),
        ("extend", {"costUSD": "0"}, "say how much to add"),
        ("resume", {"wallTime": "soon"}, "is not a duration"),
        ("send", {"text": " "}, "the message is empty"),
        ("stop", {}, "No answer from the cluster"),
    ],
)
def test_a_button_that_fails_says_why(ui, verb, fields, cause):
    assert cause in ui.press(f"runs/default/run/{verb}", **fields)


@pytest.mark.slow
def test_a_port_that_is_taken_is_named(ui, kubeconfig):
    port = str(httpx.URL(ui.url).port)
    command = [sys.executable, "-m", "boundedrun", "ui", "--kubeconfig", kubeconfig, "--port", port]

    done = subprocess.run(command, capture_output=True, text=True)

    assert done.returncode == 1 and f"Cannot listen on port {port}" in done.stderr
