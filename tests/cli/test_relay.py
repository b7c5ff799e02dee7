"""The relay through which `wrap` reaches a gateway, with a server of our own in place of the API server."""

import http.client
import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from boundedrun.cli.client.connection import Connection
from boundedrun.cli.wrapping import relay

PROXY, TOKEN = "/api/v1/namespaces/system/services/http:gateway:http/proxy", "brt_token"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
def seen():
    return queue.Queue()


@pytest.fixture
def send(seen):
    class ApiServer(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            seen.put((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(201)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            self.wfile.write(b"6\r\nfirst\n\r\n")
            self.close_connection = True
            if self.path.endswith("/held"):
                seen.put("hung up" if self.rfile.read(1) == b"" else "still there")
            elif not self.path.endswith("/cut"):
                self.wfile.write(b"0\r\n\r\n")

        def log_message(self, *_):
            pass

    def request(path, headers=BEARER):
        connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)
        connection.request("POST", path, b"body", headers | {"Connection": "close"})
        return connection.getresponse()

    with ThreadingHTTPServer(("127.0.0.1", 0), ApiServer) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        cluster = Connection(f"http://127.0.0.1:{server.server_port}", login=lambda: "Bearer login")
        with relay.serving(cluster, PROXY, TOKEN) as url:
            yield request
        server.shutdown()


@pytest.mark.parametrize(
    ("query", "headers"),
    [("", BEARER), ("", {"x-api-key": TOKEN}), ("", {"x-goog-api-key": TOKEN}), (f"&key={TOKEN}", {})],
)
def test_a_call_goes_on_with_the_users_login_and_the_runs_token_beside_it(send, seen, query, headers):
    others = {"anthropic-beta": "caching", "Impersonate-User": "someone"}
    with send(f"/v1/a%2Fb?alt=sse{query}", headers | others) as answer:
        assert (answer.status, answer.read()) == (201, b"first\n")
    path, sent, body = seen.get_nowait()
    assert (path, body) == (f"{PROXY}/v1/a%2Fb?alt=sse", b"body")
    assert (sent["Authorization"], sent["x-api-key"]) == ("Bearer login", TOKEN)
    assert sent["anthropic-beta"] == "caching" and "Impersonate-User" not in sent


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/v1/messages", {}, 401),
        ("/v1/messages", {"Authorization": "Bearer a-key-of-the-users-own"}, 401),
        ("/../../pods", BEARER, 400),
        ("/v1/%2e%2E%2f..", BEARER, 400),
    ],
)
def test_nothing_else_gets_the_users_login(send, seen, path, headers, status):
    with send(path, headers) as answer:
        assert answer.status == status and "boundedrun wrap" in json.load(answer)["error"]["message"]
    assert seen.empty()


def test_an_answer_streams_and_a_hang_up_is_passed_on(send, seen):
    with send("/held") as answer:
        assert answer.readline() == b"first\n"
    seen.get_nowait()
    assert seen.get(timeout=30) == "hung up"


def test_an_answer_that_was_cut_does_not_look_whole(send):
    with send("/cut") as answer, pytest.raises((http.client.IncompleteRead, ConnectionError)):
        answer.read()
