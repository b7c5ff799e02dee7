"""A bad request gets an error in its own protocol, costs nothing, and reaches no provider and no log."""

import gzip
import json

from gateway.calls import PATHS, body_of, call, finish, raw_status, refusal, send_raw, served_by
from support.lab import charged, chat_body

MIB = 2**20
CHAT = b"POST /v1/chat/completions"


def test_malformed_bodies_are_refused_with_the_cause(lab):
    lab.ladder(worker=["big"])
    run = lab.external()
    nested = b'{"model":"worker","messages":[],"input":"x","deep":%b}'

    for protocol, path in PATHS.items():
        cases = {
            b"": "not valid JSON",
            b'{"model": "worker"': "not valid JSON",
            b'{"model": "\xff"}': "not valid JSON",
            b"[]": "JSON object",
            b"{}": "`model`",
            json.dumps(body_of(protocol, stream="yes")).encode(): "`stream`",
            json.dumps(body_of(protocol) | {"messages": 1, "input": 1}).encode(): "must be",
            nested % (b"[" * 300 + b"]" * 300): "nested",
            nested % (b"[" * 100_000 + b"]" * 100_000): "nested",
        }
        for body, cause in cases.items():
            answer = run.request("POST", path, content=body)
            assert refusal(answer) == (400, "BadRequest") and cause in answer.json()["error"]["message"]
            assert (answer.json().get("type") == "error") == (protocol == "messages")
    for cap in (-1, 0.5, "many", True):
        assert refusal(run.chat(max_tokens=cap)) == (400, "BadRequest")
    for method, path in [("GET", PATHS["chat"]), ("POST", "/v1/files"), ("GET", "/")]:
        assert refusal(run.request(method, path)) == (404, "NotFound")

    assert not lab.sim.calls() and charged(finish(run))["calls"] == 0


def test_bodies_are_limited_however_they_arrive(lab):
    lab.ladder(worker=["big"])
    run = lab.external()
    packed = {"Content-Encoding": "gzip"}

    def post(content, headers=None):
        return run.request("POST", PATHS["chat"], content=content, headers=headers)

    assert raw_status(run, CHAT + b"\r\nContent-Length: %d" % (33 * MIB)) == 413
    assert refusal(post(b" " * MIB for _ in range(33))) == (413, "TooLarge")
    assert refusal(post(gzip.compress(b" " * 64 * MIB, 1), packed)) == (413, "TooLarge")
    assert refusal(post(b'{"model":"worker","messages":[%b{}]}' % (b"{}," * MIB))) == (413, "TooLarge")
    assert not lab.sim.calls()
    assert served_by(post(gzip.compress(json.dumps(chat_body()).encode()), packed)) == "big"
    assert served_by(run.chat("word" * 2 * MIB)) == "big"


def test_broken_http_is_refused_and_is_not_logged(lab):
    lab.ladder(worker=["big"])
    run = lab.external()
    secret = f"confidential-{lab.namespace}".encode()

    assert raw_status(run, CHAT + b"\r\nContent-Encoding: gzip", secret) == 400
    assert raw_status(run, CHAT + b"\r\nTransfer-Encoding: chunked", secret + b"\r\n") == 400
    assert raw_status(run, CHAT + b"\r\nx-api-key: " + secret + b"\0") == 400
    assert raw_status(run, CHAT + b"\r\nx-api-key: " + secret * 1000) == 400
    assert raw_status(run, b"GET /\xff%ff" + secret) in (400, 404)
    send_raw(run, CHAT + b"\r\nContent-Length: 9999", secret).close()

    assert served_by(run.chat()) == "big" and len(lab.sim.calls()) == 1
    assert secret.decode() not in lab.cluster.log("gateway-0")


def test_only_the_token_of_the_current_start_is_taken(lab):
    lab.ladder(worker=["big"])
    run, other = lab.external(), lab.external("other")
    forged = other.token[:-64] + run.token[-64:]

    for token in ("", lab.sim.key, run.token[:-1], run.token[:-64] + "0" * 64, forged):
        answer = call(run, "messages", headers={"Authorization": f"Bearer {token}".strip()})
        assert refusal(answer) == (401, "Unauthorized")
        assert answer.json()["error"]["type"] == "authentication_error"
    assert not lab.sim.calls()
    assert served_by(call(run, "messages", headers={"Authorization": "", "x-api-key": run.token})) == "big"
