"""A ladder's recipients are told, through a server of the test's own."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from support.cluster import eventually
from support.lab import SYSTEM, sh

KEY = "whsec_" + base64.b64encode(b"thirty-two bytes of a secret key").decode()
EVERY_NAMESPACE = {"namespaceSelector": {}}


class Receiver(ThreadingHTTPServer):
    def __init__(self, lab):
        super().__init__(("127.0.0.1", 0), Handler)
        self.lab, self.status, self.requests = lab, 200, []

    def url(self, path):
        return f"http://127.0.0.1:{self.server_port}/{path}"

    def recipient(self, path, kind="webhook", **fields):
        """A file that an editor saved ends in a newline, and so does a Secret that was made from it."""
        name = f"{self.lab.namespace}-{path}"
        self.lab.secret(name, url=self.url(path) + "\n", key=KEY + "\n")
        return {"type": kind, "urlSecretRef": {"name": name, "key": "url"}} | fields

    def got(self, path, status=200):
        return [(headers, body) for *at, headers, body in self.requests if at == [f"/{path}", status]]

    def messages(self, path):
        return [json.loads(body) for _, body in self.got(path)]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["content-length"])), self.server.status
        self.server.requests.append((self.path, status, dict(self.headers), body))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(lab):
    with Receiver(lab) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def waiting(lab):
    records = lab.cluster.list("configmaps", SYSTEM, labels="boundedrun.dev/record=notification")
    return [record for record in records if lab.namespace in record["data"]["record"]]


def test_each_recipient_gets_what_it_may_see_of_an_exhaustion(lab, receiver):
    signed = receiver.recipient("signed", **EVERY_NAMESPACE)
    signed["signingSecretRef"] = signed["urlSecretRef"] | {"key": "key"}
    notify = [
        signed,
        receiver.recipient("slack", "slack", events=["Exhausted"], **EVERY_NAMESPACE),
        receiver.recipient("bare", events=["Exhausted"]),
        receiver.recipient("other", namespaceSelector={"matchLabels": {"team": "other"}}),
    ]
    lab.ladder(worker=["big"], spec={"notify": notify})
    run = lab.idle(calls=5, goal="Tell <!channel> the secret", gracePeriod="0s")
    run.checkpoint(step=1, done=["chapter 1"], remaining=["chapter 2"]).raise_for_status()

    for _ in range(4):
        run.chat().raise_for_status()
    eventually(lambda: receiver.got("signed"))
    assert [run.chat().status_code, run.chat().status_code] == [200, 429]
    status = run.ended(phase="Exhausted")
    eventually(lambda: len(receiver.got("signed")) == 2 and receiver.got("bare") and not waiting(lab))

    near, exhausted = (Webhook(KEY).verify(body, headers) for headers, body in receiver.got("signed"))
    assert (near["type"], exhausted["type"]) == ("NearLimit", "Exhausted")
    data = exhausted["data"]
    assert (data["name"], data["reason"], data["next"]) == (
        "run",
        "CallsExhausted",
        status["handoff"]["next"],
    )
    assert (data["details"]["done"], data["details"]["remaining"]) == (["chapter 1"], ["chapter 2"])

    [(headers, body)] = receiver.got("bare")
    assert Webhook(receiver.url("bare").encode()).verify(body, headers)["data"]["next"] == data["next"]
    assert b"secret" not in body and b"chapter" not in body
    assert not receiver.got("other")

    [slack] = receiver.messages("slack")
    texts = [block["text"] for block in slack["blocks"] if "text" in block]
    assert {text["type"] for text in texts} == {"plain_text"}
    assert {"Goal: Tell <!channel> the secret", "Remaining\n• chapter 2"} <= {text["text"] for text in texts}
    assert "<" not in slack["text"]
    assert f"BoundedRun {lab.namespace}/run: Running to Exhausted" in lab.cluster.log("operator")


@pytest.mark.slow
def test_a_message_outlives_an_outage_the_operator_and_its_run(lab, receiver):
    lab.ladder(worker=["big"])
    lab.run(sh("true"), "earlier").wait(phase="Succeeded")
    lab.ladder(worker=["big"], spec={"notify": [receiver.recipient("hook")]})
    receiver.status = 503

    run = lab.run(sh("true"), ttlSecondsAfterSuccess=0)
    eventually(lambda: receiver.got("hook", 503) and run.get() is None)
    [event] = eventually(lambda: lab.cluster.events("default", lab.ladder_name, reason="NotifyFailed"))
    lab.cluster.kill(lab.cluster.operator)
    receiver.status = 200

    eventually(lambda: not waiting(lab))
    assert {(each["type"], each["data"]["name"]) for each in receiver.messages("hook")} == {
        ("Succeeded", "run")
    }
    assert len({headers["webhook-id"] for _, _, headers, _ in receiver.requests}) == 1
    assert "HTTP 503" in event["message"]
    assert receiver.url("hook") not in event["message"] + lab.cluster.log("operator")


@pytest.mark.slow
def test_a_message_that_is_refused_does_not_block_the_next(lab, receiver):
    lab.ladder(worker=["big"], spec={"notify": [receiver.recipient("hook")]})
    receiver.status = 400
    lab.run(sh("true"), "first")
    eventually(lambda: receiver.got("hook", 400))

    receiver.status = 200
    lab.run(sh("true"), "second")

    assert [each["data"]["name"] for each in eventually(lambda: receiver.messages("hook"))] == ["second"]
    dropped = {"ladder": lab.ladder_name, "outcome": "dropped"}
    assert lab.cluster.metrics().total("boundedrun_notifications_total", **dropped) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "text", "cause"),
    [
        ("url", "hooks.example", "does not hold an http"),
        ("url", None, "has no key"),
        ("key", "whsec_abc…", "is not base64"),
    ],
)
def test_a_secret_that_cannot_be_used_is_named_and_nothing_is_lost(lab, receiver, key, text, cause):
    recipient = receiver.recipient("hook")
    recipient["signingSecretRef"] = recipient["urlSecretRef"] | {"key": "key"}
    name = recipient["urlSecretRef"]["name"]
    lab.cluster.patch(
        "secrets", SYSTEM, name, {"data": {key: text and base64.b64encode(text.encode()).decode()}}
    )
    lab.ladder(worker=["big"], spec={"notify": [recipient]})
    lab.run(sh("true"))

    [event] = eventually(lambda: lab.cluster.events("default", lab.ladder_name, reason="NotifyFailed"))
    receiver.recipient("hook")

    assert cause in event["message"]
    assert eventually(lambda: receiver.messages("hook"))[0]["type"] == "Succeeded"
