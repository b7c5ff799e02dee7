"""What every section stands on: the embedded cluster, the mock provider, and a ladder between them."""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import trustme
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.processes import serving
from benchmarks.servers.mock import MODELS
from support.cluster import Cluster, Process, eventually
from support.lab import Lab, Run, charged

PRICE = {"inputUSDPerMillion": 1, "outputUSDPerMillion": 5}
LIMITS = {"requestsPerMinute": 10_000_000, "tokensPerMinute": 10**12, "concurrentRequests": 100_000}
ROLES = [*MODELS, "translated"]
"""Each is served by the mock's model of that name. `translated` is `instant` behind a Chat-only provider."""


class Provider:
    """The mock. It keeps a bill for each key."""

    key = "boundedrun"

    def __init__(self, process: Process, ca_file: Path | None = None) -> None:
        self.pid, self.ca_file = process.pid, ca_file
        self.url = process.url.replace("http:", "https:") if ca_file else process.url
        self.web = httpx.Client(base_url=self.url, trust_env=False, verify=False, timeout=60)

    def bill(self, key: str = key) -> Counter[str]:
        return Counter(self.web.get(f"/bill/{key}").json())


class Stage(Lab):
    sim: Provider

    def standard_ladder(self, **roles: list[dict]) -> None:
        fields = {"limits": LIMITS}
        if self.sim.ca_file:
            self.secret("mock-ca", pem=self.sim.ca_file.read_text())
            fields["caSecretRef"] = {"name": "mock-ca", "key": "pem"}
        providers = [self.provider(**fields), self.provider("chat", protocols=["chat"], **fields)]
        standard = {model: [rung(model)] for model in MODELS} | {"translated": [rung("instant", "chat")]}
        self.ladder(providers=providers, **standard | roles)

    def manifest(self, command, name="run", **fields):
        return super().manifest(
            command, name, **{"roles": ROLES, "tokens": 10**12, "costUSD": 10**6, "wallTime": "1h"} | fields
        )

    def pid(self, program: str) -> int:
        return self.cluster.info[program]["pid"]

    def check_ledger(self, *runs: Run) -> int:
        """Fails unless these runs were charged exactly what the provider billed. Gives the calls."""
        bill = self.sim.bill()

        def agrees() -> bool:
            ledgers = [charged(run.status) for run in runs]
            for part in ("calls", "tokens"):
                assert sum(ledger[part] for ledger in ledgers) == bill[part], (ledgers, bill)
            return True

        eventually(agrees, timeout=20)
        return bill["calls"]

    def check_log(self, run: Run, calls: int) -> None:
        eventually(
            lambda: sum(line["outcome"] == "Answered" for line in run.dispatches()) == calls, timeout=20
        )

    def writes(self) -> Counter[str]:
        """Writes to etcd so far, by resource, as the API server counts them. Refused ones are kept apart."""
        page = self.cluster.request("GET", "/metrics").text
        lines = "\n".join(line for line in page.splitlines() if line.startswith("apiserver_request_total"))
        counts: Counter[str] = Counter()
        for family in text_string_to_metric_families(lines):
            for sample in family.samples:
                is_stored = sample.labels["resource"] not in ("records", "subjectaccessreviews")
                if is_stored and sample.labels["verb"] in ("POST", "PUT", "PATCH", "APPLY", "DELETE"):
                    refused = "" if sample.labels["code"].startswith("2") else " refused"
                    counts[sample.labels["resource"] + refused] += int(sample.value)
        return counts


def dollars(read: int, written: int) -> float:
    return (read * PRICE["inputUSDPerMillion"] + written * PRICE["outputUSDPerMillion"]) / 1e6


def rung(model: str, provider: str = "sim", **fields) -> dict:
    return {"provider": provider, "model": model, "price": PRICE} | fields


@contextmanager
def _mock(folder: Path, tls: bool) -> Iterator[Provider]:
    argv, ca_file = [sys.executable, "-m", "benchmarks.servers.mock", "{port}"], None
    if tls:
        authority, ca_file, pem = trustme.CA(), folder / "mock-ca.pem", folder / "mock.pem"
        authority.cert_pem.write_to_path(ca_file)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
        argv.append(pem)
    with serving(argv) as process:
        yield Provider(process, ca_file)


@contextmanager
def stage(
    gateways: int = 1,
    *,
    operator: bool = True,
    history: bool = True,
    tls: bool = False,
    env: dict | None = None,
) -> Iterator[Stage]:
    with (
        tempfile.TemporaryDirectory(prefix="boundedrun-bench-") as root,
        _mock(Path(root), tls) as mock,
        Cluster(root, gateways, operator=operator, history=history, env=env) as cluster,
    ):
        ready = Stage(cluster, mock)
        with ready.web, ready.sim.web:
            if operator:
                ready.standard_ladder()
            yield ready
