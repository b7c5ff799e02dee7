"""Ladders and runs for one test, in a namespace of its own, with the simulated provider behind them.

    def test_a_loop_is_stopped(lab):
        lab.ladder(worker=["big", "small"])
        run = lab.run(agent("loop"), tokens=2000)
        assert run.wait(phase="Exhausted")["reason"] == "TokensExhausted"
        assert lab.sim.bill().total_tokens <= 2000

To make the calls from the test, start a run whose pod only waits, and use its token:

        run = lab.idle(tokens=2000)
        assert run.chat().status_code == 200
        run.exit(0)
"""

import base64
import itertools
import json
import os
import signal
import ssl
from pathlib import Path

import httpx

from support.cluster import eventually, manifest, pod_pid

VERSION = "boundedrun.dev/v1alpha1"
SYSTEM = "boundedrun-system"
AGENTS = Path(__file__).parent.parent / "agents"
WIDE_OPEN = {"requestsPerMinute": 10_000_000}
BUDGET = {"tokens": "100M", "costUSD": 1000, "wallTime": "10m", "attempts": 3, "calls": None}
IDLE = [
    "sh",
    "-c",
    "trap 'exit 0' USR1; trap 'exit 1' USR2; trap 'exit 143' TERM; echo idle; sleep 3000 & wait",
]

_numbers = itertools.count()


def agent(name, *args):
    """The command of one of the programs in tests/agents."""
    return ["python", str(AGENTS / f"{name}.py"), *map(str, args)]


def sh(script):
    return ["sh", "-c", script]


def chat_body(text=None, model="worker", **fields):
    """Each is different, so that neither the cache nor the spin guard has a say."""
    content = f"request {next(_numbers):08}" if text is None else text
    body = {"model": model, "messages": [{"role": "user", "content": content}], "max_tokens": 50} | fields
    return {key: value for key, value in body.items() if value is not None}


class Lab:
    def __init__(self, cluster, sim):
        self.cluster, self.sim = cluster, sim
        self.namespace = self.ladder_name = cluster.new_namespace()
        self.web = httpx.Client(trust_env=False, verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), timeout=150)
        self._ladders = set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """No ladder may outlive its provider: its port could become someone else's."""
        self.web.close()
        for name in self._ladders:
            self.cluster.delete("ladders", None, name)
        self.cluster.clear(self.namespace)

    def secret(self, name, **texts):
        self.cluster.apply(manifest("Secret", name, stringData=texts), namespace=SYSTEM)

    def provider(self, name="sim", sim=None, **fields):
        """Speaks every protocol, and has limits that no test meets. None removes a field."""
        sim, secret = sim or self.sim, f"{self.namespace}-{name}"
        self.secret(secret, key=sim.key)
        provider = {
            "name": name,
            "type": "compatible",
            "baseURL": f"{sim.url}/v1",
            "apiKeySecretRef": {"name": secret, "key": "key"},
            "protocols": ["chat", "responses", "messages", "embeddings"],
            "limits": WIDE_OPEN,
        } | fields
        return {key: value for key, value in provider.items() if value is not None}

    def rung(self, model, provider="sim", sim=None, **fields):
        """Priced as the simulator prices it."""
        knobs = (sim or self.sim).model(model)
        price = {
            "inputUSDPerMillion": knobs.input_usd_per_million,
            "outputUSDPerMillion": knobs.output_usd_per_million,
        }
        rung = {"provider": provider, "model": model, "price": price} | fields
        return {key: value for key, value in rung.items() if value is not None}

    def ladder(self, *, providers=None, spec=None, name=None, probed=True, **roles):
        """Each role is a list of model names or rungs. Returns once every rung has been probed."""
        name = name or self.ladder_name
        roles = {
            role: [r if isinstance(r, dict) else self.rung(r) for r in rungs] for role, rungs in roles.items()
        }
        body = {"providers": providers or [self.provider()], "roles": roles} | (spec or {})
        self._ladders.add(name)
        stored = self.cluster.apply(manifest("FleetLadder", name, VERSION, spec=body))
        generation = stored["metadata"]["generation"]

        def is_probed(ladder):
            rungs = [rung for rung in ladder["status"]["rungs"] if rung["role"] in roles]
            return not probed or all(rung["reason"] not in ("NotProbed", "SecretNotFound") for rung in rungs)

        return self.cluster.wait("ladders", None, name, is_probed, observedGeneration=generation)

    def rung_status(self, model):
        status = self.cluster.get("ladders", None, self.ladder_name)["status"]
        return next(rung for rung in status["rungs"] if rung["model"] == model)

    def manifest(self, command, name="run", *, container=None, pod=None, **fields):
        """Fields of the budget and of the spec are given side by side."""
        budget = {key: fields.pop(key, default) for key, default in BUDGET.items()}
        main = {"name": "agent", "image": "ignored", "command": command} | (container or {})
        spec = {
            "goal": "Count to ten",
            "ladder": self.ladder_name,
            "pause": "0s",  # Most tests are of what a refusal does. Those of the pause ask for one.
            "budget": {key: value for key, value in budget.items() if value is not None},
            "template": {"spec": {"containers": [main]} | (pod or {})},
        }
        return manifest("BoundedRun", name, VERSION, spec=spec | fields)

    def run(self, command, name="run", **fields):
        return self.apply(self.manifest(command, name, **fields))

    def apply(self, body):
        self.cluster.apply(body, namespace=self.namespace)
        return Run(self, body["metadata"]["name"])

    def external(self, name="run", **fields):
        """A run with no template. It is the quickest to make, and `run.exit(code)` reports its end."""
        return self.submit(name, **fields).started()

    def submit(self, name="run", **fields):
        """The same, for one that may not start."""
        body = self.manifest([], name, **fields)
        del body["spec"]["template"]
        return self.apply(body)

    def quota(self, **spec):
        stored = self.cluster.apply(
            manifest("BudgetQuota", "quota", VERSION, spec=spec), namespace=self.namespace
        )
        return self.quota_status(
            lambda status: status["observedGeneration"] == stored["metadata"]["generation"]
        )

    def quota_status(self, until):
        return self.cluster.wait("quotas", self.namespace, "quota", lambda quota: until(quota["status"]))[
            "status"
        ]

    def idle(self, name="run", **fields):
        return self.run(IDLE, name, **fields).started()


class Stored:
    """A run or a batch in a lab's namespace."""

    kind: str

    def __init__(self, lab, name):
        self.lab, self.cluster, self.namespace, self.name = lab, lab.cluster, lab.namespace, name

    def get(self):
        return self.cluster.get(self.kind, self.namespace, self.name)

    @property
    def status(self):
        return self.get()["status"]

    def wait(self, until=None, timeout=60, **fields):
        """The status, once it is of the current spec, has these fields, and `until(status)` holds."""

        def holds(found):
            is_current = found["status"]["observedGeneration"] == found["metadata"]["generation"]
            return is_current and (not until or until(found["status"]))

        found = self.cluster.wait(self.kind, self.namespace, self.name, holds, timeout=timeout, **fields)
        return found["status"]

    def patch(self, **spec):
        self.cluster.patch(self.kind, self.namespace, self.name, {"spec": spec})

    def events(self, **fields):
        return self.cluster.events(self.namespace, self.name, **fields)

    def event(self, reason):
        return eventually(lambda: self.events(reason=reason))[0]


class Run(Stored):
    kind = "runs"
    token = None

    def started(self, number=1):
        """Waits for this start's pod to run, and takes its token."""
        status = self.wait(
            lambda s: s["start"]["number"] == number and ("startedAt" in s["start"] or "tokenSecret" in s)
        )
        secret = self.cluster.get("secrets", self.namespace, status["start"]["job"] or status["tokenSecret"])
        self.token = base64.b64decode(secret["data"]["token"]).decode()
        return self

    def ended(self, **fields):
        """The status, once the latest start has its outcome and every grant is back."""
        return self.wait(lambda s: "outcome" in s["start"] and not s["ledger"]["grants"], **fields)

    def _children(self, kind, part):
        uid = self.get()["metadata"]["uid"]
        found = self.cluster.list(
            kind, self.namespace, labels=f"boundedrun.dev/run-uid={uid},boundedrun.dev/part={part}"
        )
        return sorted(found, key=lambda each: int(each["metadata"]["labels"]["boundedrun.dev/start"]))

    def pods(self, part="agent"):
        return self._children("pods", part)

    def jobs(self, part="agent"):
        return self._children("jobs", part)

    def logs(self, index=-1):
        return self.cluster.logs(self.namespace, self.pods()[index]["metadata"]["name"])

    def exit(self, code):
        """Ends an idle pod with exit code 0 or 1."""
        if "tokenSecret" in (status := self.status):
            self.patch(exit={"start": status["start"]["number"], "code": code})
            return
        eventually(lambda: self.pods()[-1]["status"]["phase"] == "Running" and "idle" in self.logs())
        os.kill(pod_pid(self.pods()[-1]), signal.SIGUSR2 if code else signal.SIGUSR1)

    def url(self, gateway=0):
        return self.cluster.gateways[gateway].url

    def request(self, method, path, *, gateway=0, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.token}"} | (headers or {})
        return self.lab.web.request(method, self.url(gateway) + path, headers=headers, **options)

    def chat(self, text=None, *, gateway=0, headers=None, **fields):
        return self.request(
            "POST", "/v1/chat/completions", gateway=gateway, headers=headers, json=chat_body(text, **fields)
        )

    def checkpoint(self, *, gateway=0, headers=None, **body):
        return self.request("PUT", "/run/checkpoint", gateway=gateway, headers=headers, json=body)

    def dispatches(self):
        """The gateways' log lines for this run."""
        logs = (self.cluster.log(f"gateway-{n}") for n in range(len(self.cluster.gateways)))
        lines = [json.loads(line) for log in logs for line in log.splitlines() if self.namespace in line]
        return [line for line in lines if line.get("run") == self.name]

    def agrees_with(self, *bills):
        """Waits until the ledger is exactly the providers' own bills."""
        billed = as_amounts(bills)

        def agrees():
            assert charged(self.status) == billed
            return True

        return eventually(agrees, timeout=20)


def as_amounts(bills):
    return {
        "tokens": sum(bill.total_tokens for bill in bills),
        "picoUSD": sum(bill.pico_usd for bill in bills),
        "calls": sum(bill.calls for bill in bills),
    }


def charged(status):
    parts = [status["ledger"]["settled"], *(grant["used"] for grant in status["ledger"]["grants"])]
    return {key: sum(part[key] for part in parts) for key in ("tokens", "picoUSD", "calls")}


def condition(status, kind):
    return next(each for each in status["conditions"] if each["type"] == kind)
