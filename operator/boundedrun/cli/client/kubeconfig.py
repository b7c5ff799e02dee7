"""Finds the cluster and the credentials as kubectl does."""

import os
import ssl
import time
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from math import inf
from pathlib import Path
from tempfile import NamedTemporaryFile
from threading import Lock
from typing import Any
from urllib.parse import quote

import yaml

from boundedrun.cli.client import oidc
from boundedrun.cli.client.connection import Connection, Login, proxy_from_environment, trusting
from boundedrun.cli.errors import Failure, did_you_mean
from boundedrun.kube.credentials import SERVICE_ACCOUNT

_CHECK_IT = "Check it with `kubectl config view`."
_NO_CLUSTER = "Set KUBECONFIG, start a cluster with `boundedrun dev`, or use --local."

_Files = dict[Path, dict[str, Any]]


@dataclass(frozen=True)
class _Entry:
    """A context, a cluster or a user."""

    file: Path
    fields: dict[str, Any]
    name: str = ""

    def read(self, name: str) -> bytes | None:
        """A certificate or a key is given in base64, or as a path that starts at this entry's own file."""
        if data := self.fields.get(f"{name}-data"):
            return b64decode(data)
        return (self.file.parent / self.fields[name]).read_bytes() if self.fields.get(name) else None


def load(kubeconfig: str | None, context: str | None) -> tuple[Connection, str, str]:
    """The connection, the namespace to use by default, and the context's name if there is one."""
    listed = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [Path(path).expanduser().absolute() for path in listed.split(os.pathsep) if path]
    with _explained(listed):
        read = {path: _read(path) for path in paths if path.is_file()}
        if files := {path: content for path, content in read.items() if content}:
            return _from_files(files, context)
        if (
            "KUBERNETES_SERVICE_HOST" in os.environ
            and SERVICE_ACCOUNT.exists()
            and not (kubeconfig or context)
        ):
            return _from_pod()
    raise Failure(f"No cluster: there is no kubeconfig at {listed}. {_NO_CLUSTER}")


@contextmanager
def _explained(listed: str | Path) -> Iterator[None]:
    try:
        yield
    except yaml.YAMLError as error:  # Its message would quote the file, which holds credentials.
        raise Failure(f"The kubeconfig {listed} is not valid YAML. {_CHECK_IT}") from error
    except KeyError as error:
        raise Failure(f"Cannot use the kubeconfig {listed}: {error} is missing. {_CHECK_IT}") from error
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise Failure(f"Cannot use the kubeconfig {listed}: {error}. {_CHECK_IT}") from error


def _read(file: Path) -> Any:
    return yaml.load(file.read_bytes(), yaml.CSafeLoader)


class _Quoting(yaml.SafeDumper):
    """kubectl would read some bare text as a number or a boolean, such as an AWS account's id."""


_Quoting.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, '"')
)


def _write(file: Path, content: dict[str, Any]) -> None:
    """In place, which keeps its owner, links and mounts."""
    text = yaml.dump(content, Dumper=_Quoting, sort_keys=False, width=inf).encode()
    with file.open("r+b") as kept:
        # Blank lines take the room first, so that a full disk stops us before anything is overwritten.
        kept.write(b"\n" * (len(text) - kept.seek(0, os.SEEK_END)))
        kept.flush()
        kept.seek(0)
        kept.write(text)
        kept.truncate()


def _from_pod() -> tuple[Connection, str, str]:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = _Entry(SERVICE_ACCOUNT / "ca.crt", {"server": server, "certificate-authority": "ca.crt"})
    user = _Entry(SERVICE_ACCOUNT / "token", {"tokenFile": "token"})
    return _connect(cluster, user), (SERVICE_ACCOUNT / "namespace").read_text().strip(), ""


def _from_files(files: _Files, name: str | None) -> tuple[Connection, str, str]:
    current = (content.get("current-context") for content in files.values())
    if not (name := name or next(filter(None, current), None)):
        raise Failure(f"No cluster: the kubeconfig has no current context. Give --context. {_NO_CLUSTER}")
    if name not in (contexts := _merged(files, "context")):
        hint = did_you_mean(name, contexts) or " See `kubectl config get-contexts`."
        raise Failure(f"The kubeconfig has no context {name!r}.{hint}")
    context = contexts[name].fields
    cluster = _merged(files, "cluster")[context["cluster"]]
    user = _merged(files, "user").get(context.get("user", ""), _Entry(cluster.file, {}))
    return _connect(cluster, user), str(context.get("namespace") or "default"), name


def _merged(files: _Files, kind: str) -> dict[str, _Entry]:
    """The first file that has a name decides what it means."""
    return {
        entry["name"]: _Entry(file, entry.get(kind) or {}, entry["name"])
        for file, content in reversed(files.items())
        for entry in content.get(f"{kind}s") or ()
    }


def _connect(cluster: _Entry, user: _Entry) -> Connection:
    host = cluster.fields["server"].rstrip("/")
    authorities = (cluster.read("certificate-authority") or b"").decode("ascii", "ignore")
    is_unverified = cluster.fields.get("insecure-skip-tls-verify") is True
    tls = trusting(authorities, verify=not is_unverified)
    if certificate := user.read("client-certificate"):
        _present(tls, certificate, user.read("client-key") or b"")
    if "://" not in host:
        host = f"https://{host}" if authorities or certificate or is_unverified else f"http://{host}"
    # Like kubectl, we send no credential in the clear.
    login = _login(cluster, user, tls) if host.startswith("https://") else lambda: None
    proxy = cluster.fields.get("proxy-url") or proxy_from_environment(host)
    return Connection(
        host, tls, cluster.fields.get("tls-server-name"), proxy, login, _impersonation(user.fields)
    )


def _login(cluster: _Entry, user: _Entry, tls: ssl.SSLContext) -> Login:
    written = partial(_written_login, user)
    if written():
        return written
    if provider := user.fields.get("auth-provider"):
        if provider["name"] != "oidc":
            raise ValueError(f"kubectl has replaced the auth-provider {provider['name']!r} by an exec plugin")
        return partial(_oidc_login, user, dict(_oidc_config(user)), Lock())
    if plugin := user.fields.get("exec"):
        from boundedrun.cli.client import login_plugins

        return login_plugins.log_in(cluster.fields, plugin, user.file.parent, tls)
    return written


def _oidc_config(user: _Entry) -> oidc.Config:
    config: oidc.Config = user.fields["auth-provider"]["config"]
    return config


def _oidc_login(user: _Entry, known: oidc.Config, lock: "Lock") -> str:
    """The file is read before a renewal and after it, since kubectl may change it at any time."""

    def stored_in(content: dict[str, Any]) -> oidc.Config:
        return _oidc_config(_merged({user.file: content}, "user")[user.name])

    with lock, _explained(user.file):
        if not oidc.is_fresh(known, time.time()):
            stored = stored_in(_read(user.file))  # A refresh token may work only once, or be logged out.
            if not oidc.is_fresh(stored, time.time()):
                tokens = oidc.renewed(stored)
                latest = stored_in(content := _read(user.file))
                if latest.get("refresh-token") == stored["refresh-token"]:  # no logout or login meanwhile
                    latest |= tokens
                    _write(user.file, content)
                stored |= tokens
            known |= stored
        return f"Bearer {known['id-token']}"


def _impersonation(user: dict[str, Any]) -> list[tuple[str, str]]:
    """Without these headers, a user who has chosen lesser rights would act with all of their own."""
    asked = [("User", user.get("as")), ("Uid", user.get("as-uid"))]
    asked += [("Group", group) for group in user.get("as-groups") or ()]
    for key, values in (user.get("as-user-extra") or {}).items():
        asked += [(f"Extra-{quote(key, safe='')}", value) for value in values]
    return [(f"Impersonate-{name}", str(value)) for name, value in asked if value]


def _present(tls: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    with NamedTemporaryFile(buffering=0) as pair:  # OpenSSL takes a key only from a file.
        pair.write(certificate + b"\n" + key)
        tls.load_cert_chain(pair.name)


def _written_login(user: _Entry) -> str | None:
    """A token's file is read for each request, since a pod's is replaced while the pod runs."""
    fields = user.fields
    if fields.get("tokenFile"):
        with _explained(user.file), suppress(OSError) if fields.get("token") else nullcontext():
            return f"Bearer {(user.file.parent / fields['tokenFile']).read_text()}"
    if fields.get("token"):
        return f"Bearer {fields['token']}"
    if fields.get("username") and fields.get("password"):
        return "Basic " + b64encode(f"{fields['username']}:{fields['password']}".encode()).decode()
    return None
