"""The credentials that the simulated clouds know, and those that they have issued."""

import secrets
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from boundedrun.dev.simulator.clock import Clock
from boundedrun.dev.simulator.errors import Json
from boundedrun.dev.simulator.faults import Fault


@dataclass(frozen=True, slots=True)
class Grant:
    cloud: str
    token: str
    expires: float
    access_key: str  # for AWS, with the token as the session's
    secret_key: str


class Identity:
    """The token endpoints are these paths under the simulator's URL:

    /identity/google/token      a service account's `token_uri`
    /identity/google/sts        an external account's `token_url`
    /identity/aws/sts           AWS_ENDPOINT_URL_STS
    /identity/aws/container     AWS_CONTAINER_CREDENTIALS_FULL_URI
    /identity/entra             AZURE_AUTHORITY_HOST, for any tenant; its library needs `tls`
    """

    def __init__(self, clock: Clock) -> None:
        self.pod_token = "simulated-pod-token"  # what every federated endpoint takes in exchange
        self.client_id = "simulated-client"
        self.client_secret = "simulated-client-secret"
        self.aws_access_key = "SIMULATEDACCESSKEY"
        self.aws_secret_key = "simulated/secret+key"
        self.aws_region = "us-east-1"
        self.lifetime = 3600  # seconds, of what is issued from now on
        self.latency = 0.0
        self.fault: Fault | None = None
        self.requests: Counter[str] = Counter()  # by endpoint, such as "aws/sts" or "entra"
        self._clock = clock
        self._grants: dict[str, Grant] = {}

    def issue(self, cloud: str) -> Grant:
        token, access_key, secret_key = (secrets.token_hex(16) for _ in range(3))
        self._grants[token] = Grant(cloud, token, self._clock.now() + self.lifetime, access_key, secret_key)
        return self._grants[token]

    def find(self, cloud: str, token: str) -> Grant | None:
        grant = self._grants.get(token)
        return grant if grant and grant.cloud == cloud else None

    def accepts(self, cloud: str, token: str) -> bool:
        grant = self.find(cloud, token)
        return grant is not None and self._clock.now() < grant.expires

    @cached_property
    def google_key(self) -> rsa.RSAPrivateKey:
        return rsa.generate_private_key(public_exponent=65537, key_size=2048)

    def service_account(self, url: str) -> Json:
        """The key file of a Google service account, for the simulator at this URL."""
        pem = self.google_key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return {
            "type": "service_account",
            "project_id": "simulated",
            "client_email": "gateway@simulated.invalid",
            "private_key": pem.decode(),
            "token_uri": f"{url}/identity/google/token",
        }
