"""Renews the token of a kubeconfig's `oidc` auth provider.

The official client does so only once, trusts any issuer by default, and needs a client secret.
"""

import json
from base64 import b64decode, urlsafe_b64decode
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote_plus

from boundedrun.cli.client.connection import ApiFailure, proxy_from_environment, trusting
from boundedrun.cli.errors import Failure

if TYPE_CHECKING:
    import httpx

Config = dict[str, Any]

_NOT_RENEWED = "The kubeconfig's OIDC token could not be renewed"
_MARGIN_SECONDS = 10
_PATIENCE_SECONDS = 30
_DISCOVERY = "/.well-known/openid-configuration"


def is_fresh(config: Config, now: float) -> bool:
    with suppress(LookupError, ValueError, TypeError, AttributeError):
        claims = json.loads(urlsafe_b64decode(config["id-token"].split(".")[1] + "=="))
        return now + _MARGIN_SECONDS < float(claims["exp"])
    return False


def renewed(config: Config) -> Config:
    """The tokens that replace those of `config`."""
    import httpx  # It is slow to import, and most commands find their token fresh.

    for name in ("refresh-token", "idp-issuer-url", "client-id"):
        if not config.get(name):
            raise _failure(f"it has no {name}")
    try:
        tls, issuer = trusting(_authorities(config)), config["idp-issuer-url"].rstrip("/")
        proxy = proxy_from_environment(issuer)
        with httpx.Client(verify=tls, proxy=proxy, trust_env=False, timeout=_PATIENCE_SECONDS) as web:
            described = web.get(issuer + _DISCOVERY, follow_redirects=True)
            answer = _exchange(web, _answer_in(described)["token_endpoint"], config)
        tokens = _answer_in(answer)
        return {
            "id-token": tokens["id_token"],
            "refresh-token": tokens.get("refresh_token") or config["refresh-token"],
        }
    except KeyError as error:
        raise _failure(f"the issuer gave no {error}") from error
    except (httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError) as error:
        explain = _failure if "CERTIFICATE_VERIFY_FAILED" in str(error) else _outage
        raise explain(str(error)) from error
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, ImportError) as error:
        raise _failure(str(error)) from error


def _authorities(config: Config) -> str | None:
    if data := config.get("idp-certificate-authority-data"):
        return b64decode(data).decode("ascii", "ignore")
    file = config.get("idp-certificate-authority")
    return Path(file).read_text("ascii", "ignore") if file else None


def _exchange(web: "httpx.Client", endpoint: str, config: Config) -> "httpx.Response":
    """Issuers disagree on where a client's secret goes, so we try both places, as kubectl does."""
    form = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
    client, secret = str(config["client-id"]), str(config.get("client-secret") or "")
    if not secret:
        return web.post(endpoint, data=form | {"client_id": client})
    answer = web.post(endpoint, data=form, auth=(quote_plus(client), quote_plus(secret)))
    if answer.is_client_error:
        return web.post(endpoint, data=form | {"client_id": client, "client_secret": secret})
    return answer


def _answer_in(response: "httpx.Response") -> Config:
    answer = None
    with suppress(ValueError):
        answer = response.json()
    if response.is_success and isinstance(answer, dict):
        return answer
    if response.is_server_error or response.status_code == 429:
        raise _outage(f"the issuer answered {response.status_code}")
    # The rest of an error may quote the token.
    code = f" {answer['error']!r}" if isinstance(answer, dict) and "error" in answer else ""
    raise _failure(f"the issuer answered {response.status_code}{code}")


def _failure(cause: str) -> Failure:
    return Failure(f"{_NOT_RENEWED}: {cause}. Log in again.")


def _outage(cause: str) -> ApiFailure:
    """A command that follows a run waits this out, as it does an API server that is away."""
    return ApiFailure(0, f"{_NOT_RENEWED}: {cause}. Check that its issuer can be reached.")
