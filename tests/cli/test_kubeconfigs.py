"""Each form of kubeconfig, against a server of our own that says how it was reached."""

import asyncio
import json
import os
import select
import socket
import ssl
import subprocess
import sys
import threading
import time
from base64 import b64decode, b64encode, urlsafe_b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest
import trustme
import yaml

from boundedrun.cli.client import kubeconfig, oidc
from boundedrun.cli.client.connection import ApiFailure, proxy_from_environment
from boundedrun.cli.client.transport import Transport
from boundedrun.cli.errors import Failure
from boundedrun.dev.control_plane import programs

CA = trustme.CA()
ALICE = CA.issue_cert("alice.test", common_name="alice")
PEMS = {
    "certificate-authority": CA.cert_pem.bytes(),
    "client-certificate": ALICE.cert_chain_pems[0].bytes(),
    "client-key": ALICE.private_key_pem.bytes(),
}
PAIR = ("client-certificate", "client-key")


def inline(*names):
    return {f"{name}-data": b64encode(PEMS[name]).decode() for name in names}


def jwt(expires):
    claims = urlsafe_b64encode(json.dumps({"exp": expires}).encode()).decode().rstrip("=")
    return f"head.{claims}.signature"


def plugin(**status):
    version = "client.authentication.k8s.io/v1"
    answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
    return {"exec": {"apiVersion": version, "command": sys.executable, "args": ["-Sc", f"print({answer!r})"]}}


FRESH = jwt(int(time.time()) + 86400)


class Server(BaseHTTPRequestHandler):
    """It is an API server, an OIDC issuer and a proxy."""

    def do_GET(self):
        subject = dict(pair for (pair,) in (self.connection.getpeercert() or {}).get("subject", ()))
        seen = {"who": self.headers["Authorization"] or subject.get("commonName")}
        seen["as"] = [(name[12:], v) for name, v in self.headers.items() if name.startswith("Impersonate-")]
        self.answer(seen | {"token_endpoint": f"https://{self.headers['Host']}/token"})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        basic = b64decode(self.headers.get("Authorization", "")[6:]).decode()
        client = basic or f"{form.get('client_id')}:{form.get('client_secret', '')}"
        if form["refresh_token"] == "during-an-outage":
            return self.answer({}, 503)
        if client not in (("id:secret",) if basic else ("public:", "in-the-form:secret")):
            return self.answer({"error": "invalid_client"}, 401)
        if form["refresh_token"] != "first":
            return self.answer({"error": "invalid_grant", "error_description": form["refresh_token"]}, 400)
        return self.answer(
            {"access_token": "a", "token_type": "Bearer", "id_token": FRESH, "refresh_token": "next"}
        )

    def do_CONNECT(self):
        self.server.tunnels.append(self.headers["Proxy-Authorization"])
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as onward:
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            other = {onward: self.connection, self.connection: onward}
            while data := (ready := select.select(other, [], [])[0][0]).recv(2**16):
                other[ready].sendall(data)

    def answer(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Length", len(text := json.dumps(body).encode()))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        server.tunnels = []
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def port():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    CA.issue_cert("127.0.0.1", "api.test").configure_cert(tls)
    CA.configure_trust(tls)
    tls.verify_mode = ssl.CERT_OPTIONAL
    with serving(tls) as server:
        yield server.server_port


@pytest.fixture
def who(cli, port, monkeypatch):
    """The user and the cluster are in files of their own, each in a folder with the files that it names."""
    for name in ("https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    for name, content in (PEMS | {"token": b"from-a-file\n"}).items():
        (folder := Path("clusters" if name == "certificate-authority" else "users")).mkdir(exist_ok=True)
        (folder / name).write_bytes(content)

    def ask(user, **cluster):
        cluster = {"server": f"https://127.0.0.1:{port}/"} | (cluster or inline("certificate-authority"))
        contexts = [{"name": "c", "context": {"cluster": "c", "user": "u"}}]
        first = {"current-context": "c", "contexts": contexts, "users": [{"name": "u", "user": user}]}
        second = {"clusters": [{"name": "c", "cluster": cluster}], "users": [{"name": "u", "user": {}}]}
        Path("users/config").write_text(yaml.dump(first))
        Path("clusters/config").write_text(yaml.dump(second))
        return Transport("users/config:clusters/config", None).send("GET", "/", {}, {})["who"]

    return ask


@pytest.mark.parametrize(
    ("user", "seen"),
    [
        ({}, None),
        ({"token": "plain"}, "Bearer plain"),
        ({"tokenFile": "token"}, "Bearer from-a-file"),
        ({"tokenFile": "token", "token": "older"}, "Bearer from-a-file"),
        ({"tokenFile": "missing", "token": "older"}, "Bearer older"),
        ({"username": "a", "password": "b"}, "Basic YTpi"),
        (inline(*PAIR), "alice"),
        ({name: name for name in PAIR}, "alice"),
        (plugin(token="from-a-plugin"), "Bearer from-a-plugin"),
        (plugin(token="unused") | {"token": "plain"}, "Bearer plain"),
        (plugin(clientCertificateData=PEMS[PAIR[0]].decode(), clientKeyData=PEMS[PAIR[1]].decode()), "alice"),
        ({"auth-provider": {"name": "oidc", "config": {"id-token": FRESH}}}, f"Bearer {FRESH}"),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_each_way_of_logging_in(who, user, seen):
    assert who(user, **{"certificate-authority": "certificate-authority"}) == seen


@pytest.fixture
def oidc_user(port):
    def make(**changes):
        config = {"id-token": jwt(1), "refresh-token": "first", "client-id": "id", "client-secret": "secret"}
        config["idp-issuer-url"] = f"https://127.0.0.1:{port}"
        config["idp-certificate-authority"] = "clusters/certificate-authority"
        config |= {name.replace("_", "-"): value for name, value in changes.items()}
        config = {name: value for name, value in config.items() if value is not None}
        return {"auth-provider": {"name": "oidc", "config": config}}

    return make


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"id_token": None},
        {"client_id": "public", "client_secret": None},
        {"client_id": "in-the-form"},
        {"idp_certificate_authority_data": ""},
    ],
)
def test_an_expired_oidc_token_is_renewed_and_saved_in_its_own_file(who, oidc_user, changes):
    assert who(oidc_user(**changes)) == f"Bearer {FRESH}"
    saved = yaml.safe_load(Path("users/config").read_text())
    assert saved["users"][0]["user"]["auth-provider"]["config"]["refresh-token"] == "next"
    assert saved["current-context"] == "c" and "clusters" not in saved


@pytest.mark.parametrize("authority", [None, ""])
def test_an_oidc_issuer_with_no_stated_authority_must_be_one_that_the_system_trusts(
    who, oidc_user, authority, monkeypatch
):
    user = oidc_user(idp_certificate_authority=authority)
    with pytest.raises(Failure, match=r"could not be renewed.*certificate verify failed") as failure:
        who(user)
    assert not isinstance(failure.value, ApiFailure)  # Waiting would not help.

    monkeypatch.setenv("SSL_CERT_FILE", "clusters/certificate-authority")
    assert who(user) == f"Bearer {FRESH}"


@pytest.mark.parametrize(
    ("token", "cause"), [("worn-out", "answered 400 'invalid_grant'"), (None, "has no refresh-token")]
)
def test_an_oidc_token_that_cannot_be_renewed_is_explained_and_not_shown(who, oidc_user, token, cause):
    with pytest.raises(Failure, match=f"{cause}. Log in again") as failure:
        who(oidc_user(refresh_token=token, client_id="public", client_secret=None))
    assert "worn-out" not in str(failure.value)


def test_an_issuer_that_is_away_is_worth_waiting_for(who, oidc_user):
    with pytest.raises(ApiFailure, match="answered 503") as failure:
        who(oidc_user(refresh_token="during-an-outage"))
    assert failure.value.transient


def test_what_is_added_to_the_kubeconfig_during_a_renewal_stays(who, oidc_user, monkeypatch):
    renewed, file = oidc.renewed, Path("users/config")

    def slowly(config):
        file.write_text(file.read_text() + "- {name: added}\n")
        return renewed(config)

    monkeypatch.setattr(oidc, "renewed", slowly)
    assert who(oidc_user()) == f"Bearer {FRESH}"
    assert "added" in file.read_text() and FRESH in file.read_text()


@pytest.mark.parametrize("edit", [("-token", "-removed"), ("first", "of-another-login")])
def test_a_logout_or_a_login_during_a_renewal_is_not_undone(who, oidc_user, monkeypatch, edit):
    renewed, file, edited = oidc.renewed, Path("users/config"), []

    def slowly(config):
        edited.append(file.read_text().replace(*edit))
        file.write_text(edited[0])
        return renewed(config)

    monkeypatch.setattr(oidc, "renewed", slowly)
    who(oidc_user())
    assert [file.read_text()] == edited


@pytest.mark.parametrize("renewed_by_kubectl", [False, True])
def test_an_oidc_token_that_expires_during_a_command_is_replaced(
    who, oidc_user, renewed_by_kubectl, monkeypatch
):
    who(oidc_user(id_token=(first := jwt(time.time() + 600))))
    connection, file = Transport("users/config:clusters/config", None).connection, Path("users/config")
    assert connection.login() == f"Bearer {first}"
    if renewed_by_kubectl:
        file.write_text(file.read_text().replace(first, FRESH).replace("first", "next"))

    monkeypatch.setattr(kubeconfig, "time", SimpleNamespace(time=lambda: time.time() + 3600))
    assert connection.login() == f"Bearer {FRESH}"


def test_a_logout_during_a_command_is_not_undone(who, oidc_user, monkeypatch):
    who(oidc_user(id_token=jwt(time.time() + 600)))
    connection, file = Transport("users/config:clusters/config", None).connection, Path("users/config")
    file.write_text(file.read_text().replace("-token", "-removed"))

    monkeypatch.setattr(kubeconfig, "time", SimpleNamespace(time=lambda: time.time() + 3600))
    with pytest.raises(Failure, match="has no refresh-token"):
        connection.login()


def test_a_full_disk_costs_the_kubeconfig_nothing(who, oidc_user):
    who({})
    file = Path("users/config")
    users = [{"name": "u", "user": oidc_user()}, *({"name": f"u{n}", "user": {}} for n in range(100))]
    file.write_text(yaml.dump(content := yaml.safe_load(file.read_text()) | {"users": users}))
    limit = f"--fsize={file.stat().st_size + 10}"
    command = ["prlimit", limit, sys.executable, "-B", "-m", "boundedrun", "list"]

    env = os.environ | {"KUBECONFIG": "users/config:clusters/config"}
    result = subprocess.run(command, env=env, capture_output=True, text=True)

    assert "File too large" in result.stderr and yaml.safe_load(file.read_text()) == content


def test_a_saved_kubeconfig_keeps_its_link_and_its_mode_and_kubectl_can_read_it(who, oidc_user):
    who({})
    real, link = Path("real"), Path("users/config")
    users = [{"name": "u", "user": oidc_user()}, {"name": "012345678909", "user": {}}, {"name": "n"}]
    real.write_text(json.dumps(yaml.safe_load(link.read_text()) | {"users": users}))
    real.chmod(0o640)
    link.unlink()
    link.symlink_to(real.absolute())

    Transport("users/config:clusters/config", None).send("GET", "/", {}, {})

    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640 and FRESH in real.read_text()
    kubectl = [asyncio.run(programs.fetch()) / "kubectl", "config", "get-users", "--kubeconfig", link]
    assert subprocess.check_output(kubectl, text=True).split() == ["NAME", "012345678909", "n", "u"]


def test_no_credential_is_sent_in_the_clear_but_a_chosen_identity_is(who):
    assert who({"token": "secret", "as": "viewer"}) == "Bearer secret"
    config = Path("clusters/config")
    config.write_text(config.read_text().replace("https://", "http://"))
    headers = Transport("users/config:clusters/config", None).connection.headers()
    assert headers == [("Impersonate-User", "viewer")]


def test_the_server_must_prove_its_name_unless_the_kubeconfig_says_otherwise(who):
    user, trusted = {"token": "t"}, inline("certificate-authority")
    assert who(user, **trusted, **{"tls-server-name": "api.test"}) == "Bearer t"
    assert who(user, **{"insecure-skip-tls-verify": True}) == "Bearer t"
    stranger = {"certificate-authority-data": b64encode(trustme.CA().cert_pem.bytes()).decode()}
    for cluster in (stranger, trusted | {"tls-server-name": "other.test"}):
        with pytest.raises(Failure, match="certificate verify failed"):
            who(user, **cluster)


def test_a_proxy_is_named_by_the_kubeconfig_or_the_environment(who, port, monkeypatch):
    with serving() as proxy:
        url, trusted = f"http://a:b@127.0.0.1:{proxy.server_port}", inline("certificate-authority")
        assert who(inline(*PAIR), **trusted, **{"proxy-url": url}) == "alice"
        monkeypatch.setenv("HTTPS_PROXY", url)
        assert who(inline(*PAIR), **trusted, server=f"https://api.test:{port}") == "alice"
        assert who(inline(*PAIR)) == "alice"  # on loopback, and so directly
        assert proxy.tunnels == ["Basic YTpi"] * 2


@pytest.mark.parametrize(
    ("exempt", "direct", "proxied"),
    [("10.0.0.0/8", "10.1.2.3", "11.1.2.3"), ("x, .a.test", "b.a.test", "ba.test"), ("a:1", "a:1", "a:2")],
)
def test_no_proxy_takes_networks_domains_and_ports(monkeypatch, exempt, direct, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", exempt)
    assert proxy_from_environment(f"https://{direct}") is None
    assert proxy_from_environment(f"https://{proxied}") == "http://proxy.test:3128"


def test_a_pod_uses_its_service_account_and_the_token_that_replaces_it(cli, port, tmp_path, monkeypatch):
    for name, content in {"ca.crt": CA.cert_pem.bytes(), "token": b"old", "namespace": b"team"}.items():
        Path(name).write_bytes(content)
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(port))

    transport = Transport(None, None)
    assert (transport.default_namespace, transport.send("GET", "/", {}, {})["who"]) == ("team", "Bearer old")
    Path("token").write_text("new")
    assert transport.send("GET", "/", {}, {})["who"] == "Bearer new"


def test_a_user_who_impersonates_another_does_not_act_as_themselves(who):
    user = {"token": "admin", "as": "bob", "as-uid": "7", "as-groups": ["a", "b"]}
    assert who(user | {"as-user-extra": {"x.test/why": ["one", "two"]}}) == "Bearer admin"
    assert Transport("users/config:clusters/config", None).send("GET", "/", {}, {})["as"] == [
        ["User", "bob"],
        ["Uid", "7"],
        ["Group", "a"],
        ["Group", "b"],
        ["Extra-x.test%2Fwhy", "one"],
        ["Extra-x.test%2Fwhy", "two"],
    ]


def test_a_server_with_an_authority_and_no_scheme_gets_no_token_in_the_clear(who, port):
    assert who({"token": "t"}, **inline("certificate-authority"), server=f"127.0.0.1:{port}") == "Bearer t"


def test_only_a_true_value_turns_verification_off(who):
    with pytest.raises(Failure, match="certificate verify failed"):
        who({"token": "t"}, **{"insecure-skip-tls-verify": "false"})


@pytest.mark.parametrize(
    ("user", "cluster"),
    [({"token": "secret\nsecret"}, {}), ({}, {"proxy-url": "http://a:secret/secret@127.0.0.1:1"})],
)
def test_a_credential_that_cannot_be_used_is_not_shown(who, user, cluster):
    with pytest.raises(Failure) as failure:
        who(user, **cluster)
    assert "secret" not in str(failure.value)


def test_a_pod_does_not_take_its_own_cluster_for_a_kubeconfig_that_is_missing(cli, tmp_path, monkeypatch):
    for name, content in {"ca.crt": CA.cert_pem.bytes(), "token": b"t", "namespace": b"team"}.items():
        Path(name).write_bytes(content)
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "1")
    with pytest.raises(Failure, match="no kubeconfig at staging"):
        Transport("staging", None)
