"""What it takes to reach an API server, whichever library makes the request."""

import os
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from boundedrun.cli.errors import Failure
from boundedrun.kube.errors import ApiError

Login = Callable[[], str | None]
"""Returns the current value of the `Authorization` header, if there is one."""


class ApiFailure(ApiError, Failure):
    """An ApiError whose message is meant for a person."""


@dataclass(frozen=True)
class Connection:
    host: str
    tls: ssl.SSLContext = field(default_factory=lambda: ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    server_name: str | None = None
    """The name that the server's certificate must have, if it is not the one in `host`."""
    proxy: str | None = None
    login: Login = lambda: None
    impersonation: Sequence[tuple[str, str]] = ()

    def headers(self) -> list[tuple[str, str]]:
        """It blocks while a credential that has expired is renewed. A name may come more than once."""
        login = (self.login() or "").strip()
        if not (login.isascii() and login.isprintable()):  # A library's own error would quote it.
            raise Failure("The kubeconfig's token has a line break, or another character that no token has.")
        return [*([("Authorization", login)] if login else []), *self.impersonation]


def trusting(authorities: str | None, *, verify: bool = True) -> ssl.SSLContext:
    """With no `authorities`, which are in PEM, it trusts those of the system."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif authorities:
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # kubectl takes an intermediate CA too.
        context.load_verify_locations(cadata=authorities)
    else:
        context.load_default_certs()
    return context


def proxy_from_environment(url: str) -> str | None:
    """As for kubectl, no proxy stands before loopback, or before what NO_PROXY lists."""
    address = urlsplit(url)
    exempt = f"localhost,127.0.0.0/8,::1,{_variable('no_proxy')}".lower().replace(" ", "").split(",")
    if any(_covers(entry, address.hostname or "", address.netloc.lower()) for entry in exempt if entry):
        return None
    proxy = _variable(f"{address.scheme}_proxy")
    return (proxy if "://" in proxy else f"http://{proxy}") if proxy else None


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _covers(entry: str, host: str, host_and_port: str) -> bool:
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    suffix = "." + entry.lstrip("*.")
    return entry == "*" or f".{host}".endswith(suffix) or f".{host_and_port}".endswith(suffix)
