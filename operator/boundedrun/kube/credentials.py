"""How a service finds the API server: by KUBECONFIG if it is set, else by its pod's service account."""

import os
import ssl
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import kopf

_IN_CLUSTER = "https://kubernetes.default.svc"
SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def load(kubeconfig: Path | None) -> tuple[str, ssl.SSLContext, Callable[[], dict[str, str]]]:
    """The server's URL, its TLS context, and a function that reads the current authorization headers."""
    token, authority = SERVICE_ACCOUNT / "token", SERVICE_ACCOUNT / "ca.crt"
    if not (kubeconfig or os.environ.get("KUBECONFIG")) and token.exists():
        tls = ssl.create_default_context(cafile=authority if authority.exists() else None)
        return _IN_CLUSTER, tls, lambda: {"Authorization": f"Bearer {token.read_text().strip()}"}
    info = _login_with(kubeconfig) if kubeconfig else login()
    return info.server, info.as_ssl_context(), lambda: (info if kubeconfig else login()).as_http_headers()


def login() -> "kopf.ConnectionInfo":
    import kopf  # A gateway in a pod never gets here, and so never loads kopf.

    read = kopf.login_with_kubeconfig if os.environ.get("KUBECONFIG") else kopf.login_with_service_account
    if info := read(settings=kopf.OperatorSettings()):
        return info
    raise kopf.LoginError("no cluster: run in a pod with a service account, or set KUBECONFIG")


def _login_with(kubeconfig: Path) -> "kopf.ConnectionInfo":
    """kopf takes the path from the environment only."""
    before = os.environ.get("KUBECONFIG")
    os.environ["KUBECONFIG"] = str(kubeconfig)
    try:
        return login()
    finally:
        del os.environ["KUBECONFIG"]
        os.environ.update({} if before is None else {"KUBECONFIG": before})
