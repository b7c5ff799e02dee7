"""A plain HTTP API gets the credentials, pace, rests and ceilings of a model."""

import itertools

import pytest

from boundedrun.dev.simulator import Fault
from gateway.calls import finish, raw_status, refusal
from support.lab import charged, sh


def api_ladder(lab, **fields):
    provider = lab.provider("api", type="http", baseURL=f"{lab.sim.url}/api", protocols=None, **fields)
    lab.ladder(providers=[provider, provider | {"name": "unlisted"}])


def api_run(lab, **fields):
    api_ladder(lab, **fields)
    return lab.idle(roles=[], tokens=0, upstreams=["api"])


def test_a_request_arrives_with_the_key_and_is_counted_and_priced(lab):
    run = api_run(lab, costUSDPerCall=0.25, apiKeyHeader="X-Api-Key")
    lab.sim.api.headers = {
        "X-Echo": f"key {lab.sim.key}",
        "Set-Cookie": "session=1",
        "Link": f'<{lab.sim.url}/api/items?page=2>; rel="next"',
        "Location": "/api/items/7",
    }

    answer = run.request("POST", "/upstream/api/a%2Fb?q=1%262", json={"n": 1}, headers={"X-Mine": "yes"})

    [sent] = lab.sim.requests
    assert answer.json() == {"method": "POST", "path": "/api/a/b", "query": {"q": "1&2"}}
    assert (sent.body, sent.headers["X-Mine"], sent.headers["X-Api-Key"]) == ({"n": 1}, "yes", lab.sim.key)
    assert run.token not in str(dict(sent.headers))
    assert answer.headers["X-Echo"] == "key [redacted]" and "Set-Cookie" not in answer.headers
    assert answer.links["next"]["url"] == f"{run.url()}/upstream/api/items?page=2"
    assert answer.headers["Location"] == "/upstream/api/items/7"
    lab.sim.api.status = 404
    assert refusal(run.chat()) == (404, "UnknownRole")
    assert run.request("GET", "/upstream/api/gone").status_code == 404
    status = finish(run)
    assert charged(status) == {"tokens": 0, "picoUSD": 10**12 // 4, "calls": 2}
    assert status["phase"] == "Succeeded"


def test_a_request_cannot_leave_the_base_url_or_reach_an_unlisted_api(lab):
    run = api_run(lab)

    for path in (b"../v1/models", b"%2e%2e/v1/models", b"a/..%2f..%2fv1", b"..;/v1", b"..#", b"\xff"):
        assert raw_status(run, b"GET /upstream/api/" + path) == 400
    assert raw_status(run, b"TRACE /upstream/api/x") == 405
    assert raw_status(run, b"GET /upstream/api/x\r\nX-Name: caf\xe9") == 400
    assert refusal(run.request("GET", "/upstream/unlisted/x")) == (404, "UnknownUpstream")
    assert not lab.sim.requests

    lab.sim.api.fault = Fault("redirect", location=f"{lab.sim.url}/v1/models")
    assert run.request("GET", "/upstream/api/x").status_code == 307 and len(lab.sim.requests) == 1


def test_a_get_is_reused_as_its_headers_allow_until_the_run_writes(lab):
    run = api_run(lab)

    def is_hit(path, method="GET", **headers):
        before = len(lab.sim.requests)
        answer = run.request(method, f"/upstream/api/{path}", headers=headers).raise_for_status()
        assert (answer.headers.get("x-boundedrun-cache") == "hit") == (len(lab.sim.requests) == before)
        return len(lab.sim.requests) == before

    assert not is_hit("plain") and not is_hit("plain")
    lab.sim.api.headers = {"Cache-Control": "max-age=600"}
    assert not is_hit("a") and is_hit("a") and not is_hit("a?page=2") and not is_hit("a", Accept="text/csv")
    assert not is_hit("a", **{"Cache-Control": "no-cache"})
    assert not is_hit("a", "POST") and not is_hit("a", "POST") and not is_hit("a")
    assert charged(finish(run))["calls"] == len(lab.sim.requests)


def test_a_later_start_is_not_given_what_was_read_before_a_write(lab):
    api_ladder(lab)
    run = lab.external(roles=[], tokens=0, upstreams=["api"])
    lab.sim.api.headers = {"Cache-Control": "max-age=600"}
    for method in ("GET", "POST"):
        run.request(method, "/upstream/api/a").raise_for_status()
    run.exit(1)

    answer = run.started(2).request("GET", "/upstream/api/a").raise_for_status()

    assert "x-boundedrun-cache" not in answer.headers


@pytest.mark.parametrize("method", ["POST", "PUT"])
def test_a_request_that_was_lost_is_never_sent_again_and_exit_0_is_no_success(lab, method):
    run = api_run(lab)
    run.request("GET", "/upstream/api/opens-the-connection").raise_for_status()
    lab.sim.api.fault = Fault("reset", times=1)

    answer = run.request(method, "/upstream/api/orders", json={})

    assert refusal(answer) == (502, "ConnectionLost") and len(lab.sim.requests) == 2
    run.exit(0)
    assert run.wait(lambda status: status["history"])["history"][0]["outcome"] == "NoRung"


def test_a_poller_against_429s_is_rested_and_ends_calls_exhausted(lab):
    api_ladder(lab, limits=None)
    lab.sim.api.fault = Fault(status=429, headers={"Retry-After": "1"})
    poll = 'curl -s -H "Authorization: Bearer $BOUNDEDRUN_TOKEN" "$BOUNDEDRUN_URL/upstream/api/status"'
    script = sh(f"while true; do {poll}; done")
    run = lab.run(script, roles=[], tokens=0, upstreams=["api"], calls=2, gracePeriod="0s")

    status = run.ended(phase="Exhausted", reason="CallsExhausted")

    [gap] = [b.time - a.time for a, b in itertools.pairwise(lab.sim.requests)]
    assert gap >= 1 and status["spent"]["calls"] == 2
    assert "CallsExhausted" in status["handoff"]["blocker"] and "calls" in status["handoff"]["next"]
