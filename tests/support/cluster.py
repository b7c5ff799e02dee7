"""A real `boundedrun dev`, driven from blocking tests.

    def test_a_run_succeeds(cluster, namespace):
        cluster.apply(ladder, run, namespace=namespace)
        run = cluster.wait("runs", namespace, "fix", phase="Succeeded")
        [pod] = cluster.list("pods", namespace)
        assert "done" in cluster.logs(namespace, pod["metadata"]["name"])
        assert eventually(lambda: cluster.events(namespace, "fix", reason="Succeeded"))
        assert cluster.metrics(cluster.operator.url).total("boundedrun_runs", phase="Succeeded") >= 1

Objects are plain dicts. A kind is a key of KINDS, and the namespace is None for ladders and other
cluster-scoped kinds. A refusal raises ApiError, with the server's `status` and message.

The `cluster` fixture is shared, so give ladders and provider Secrets names of your own (the namespace's will
do). A test that leaves it harmed, or needs other options, starts its own, in a few seconds:

    with Cluster(tmp_path, gateways=3) as cluster:
        cluster.kill(cluster.gateways[0])   # returns once its successor is ready
        cluster.stop()                      # or stop(signal.SIGKILL)
        cluster.start()                     # the same state, on new ports

Pods run in `cluster.root`, and `python` in a pod is the tests' own.
"""

import json
import os
import pprint
import signal
import ssl
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx
from prometheus_client.parser import text_string_to_metric_families

KINDS = {
    "runs": ("boundedrun.dev/v1alpha1", "boundedruns"),
    "batches": ("boundedrun.dev/v1alpha1", "boundedbatches"),
    "ladders": ("boundedrun.dev/v1alpha1", "fleetladders"),
    "quotas": ("boundedrun.dev/v1alpha1", "budgetquotas"),
    "claims": ("v1", "persistentvolumeclaims"),
    "jobs": ("batch/v1", "jobs"),
    "cronjobs": ("batch/v1", "cronjobs"),
    "leases": ("coordination.k8s.io/v1", "leases"),
    **{
        plural: ("v1", plural)
        for plural in ("pods", "secrets", "configmaps", "events", "namespaces", "nodes", "serviceaccounts")
    },
}
CLUSTER_SCOPED = {"FleetLadder", "Namespace", "Node", "ClusterRole", "ClusterRoleBinding"}


def eventually(check, timeout=60):
    """The first truthy result of `check()`.

    A failed assert, a missing key or a refused connection counts as "not yet". The last is shown on failure.
    """
    deadline, pause = time.monotonic() + timeout, 0.02
    while True:
        try:
            if last := check():
                return last
        except (AssertionError, LookupError, httpx.TransportError) as error:
            last = error
        if time.monotonic() > deadline:
            cause = last if isinstance(last, Exception) else None
            shown = f"{type(last).__name__}: {last}" if cause else pprint.pformat(last)
            raise AssertionError(f"not true after {timeout} s; last: {shown}") from cause
        time.sleep(pause)
        pause = min(pause * 1.3, 0.2)


def manifest(kind, name, version="v1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def shell(script, name="main", **fields):
    """A container that runs a shell script."""
    return {"name": name, "image": "ignored", "command": ["sh", "-c", script], **fields}


def pod(*containers, name="p", **spec):
    return manifest("Pod", name, spec={"restartPolicy": "Never", "containers": list(containers), **spec})


def pod_pid(found):
    """The main process of a pod's first container."""
    return int(found["status"]["containerStatuses"][0]["containerID"].removeprefix("process://"))


def is_alive(pid):
    """False for a zombie too: in a container, nothing may be there to collect an orphan."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class ApiError(Exception):
    def __init__(self, response):
        super().__init__(f"{response.status_code}: {response.text}")
        self.status = response.status_code


class Process(NamedTuple):
    pid: int
    url: str


class Samples(list):
    """Prometheus samples, each with `name`, `labels` and `value`."""

    def named(self, name, /, **labels):
        return [sample for sample in self if sample.name == name and labels.items() <= sample.labels.items()]

    def total(self, name, /, **labels):
        return sum(sample.value for sample in self.named(name, **labels))


class Cluster:
    def __init__(self, root, gateways=1, *, operator=True, history=False, args=(), env=None):
        """`args` go to `boundedrun dev`, and `env` is added to its environment."""
        self.root = Path(root)
        self.dir = self.root / "state"
        self.kubeconfig = self.dir / "kubeconfig"
        self.process = None
        self._args = [f"--dir={self.dir}", f"--gateways={gateways}", "--unsafe-no-fsync", *map(str, args)]
        self._args += [] if operator else ["--no-operator"]
        self._args += [] if history else ["--no-history"]
        self._env = env or {}
        self._web = httpx.Client(trust_env=False, verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), timeout=30)
        self._api = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self._web.close()

    # The cluster and its processes

    def start(self):
        self.root.mkdir(parents=True, exist_ok=True)
        with (self.root / "dev.log").open("ab") as log:
            command = [sys.executable, "-m", "boundedrun", "dev", *self._args]
            self.process = subprocess.Popen(
                command, cwd=self.root, env=os.environ | self._env, stdout=log, stderr=log
            )
        try:
            eventually(self._is_up, timeout=200)
        except BaseException:
            self.stop()
            raise
        tls = ssl.create_default_context(cafile=self.dir / "pki/ca.crt")
        tls.load_cert_chain(self.dir / "pki/admin.crt", self.dir / "pki/admin.key")
        self._api = httpx.Client(base_url=self.apiserver.url, verify=tls, trust_env=False, timeout=30)
        return self

    def stop(self, how=signal.SIGTERM):
        """Returns the exit code of `boundedrun dev`."""
        if self._api:
            self._api.close()
        self.process.send_signal(how)
        try:
            return self.process.wait(timeout=60)
        finally:
            self.process.kill()

    def _is_up(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"boundedrun dev ended as it started:\n{self.log('dev')}")
        return (self.dir / "dev.json").exists() and self.info["pid"] == self.process.pid

    @property
    def info(self):
        """dev.json, as it is now."""
        return json.loads((self.dir / "dev.json").read_text())

    @property
    def operator(self):
        return Process(**self.info["operator"])

    @property
    def gateways(self):
        return [Process(**gateway) for gateway in self.info["gateways"]]

    @property
    def history(self):
        return Process(**self.info["history"])

    @property
    def apiserver(self):
        return Process(**self.info["apiserver"])

    def kill(self, process, how=signal.SIGKILL):
        """End one of the processes above, and wait until its successor is ready."""
        os.kill(process.pid, how)

        def replaced():
            info = self.info
            return process._asdict() not in [
                info["operator"],
                info["history"],
                info["apiserver"],
                *info["gateways"],
            ]

        eventually(replaced)
        client = self._api if process.url == self.apiserver.url else self._web
        eventually(lambda: client.get(f"{process.url}/readyz").is_success)

    @contextmanager
    def paused(self, process):
        os.kill(process.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGCONT)

    def log(self, name):
        """The log of dev, operator, gateway-N, apiserver, controller-manager or etcd."""
        path = self.root / "dev.log" if name == "dev" else self.dir / "logs" / f"{name}.log"
        return path.read_text(errors="replace")

    def log_tails(self, lines=40):
        names = sorted(path.stem for path in self.dir.glob("logs/*.log"))
        ours = [name for name in names if name.startswith(("operator", "gateway", "history"))]
        return {f"{name} log": "\n".join(self.log(name).splitlines()[-lines:]) for name in ["dev", *ours]}

    def metrics(self, *urls):
        """The samples at /metrics of all these URLs; with none, of the operator and every gateway."""
        urls = urls or [process.url for process in (self.operator, *self.gateways)]
        pages = (self._web.get(f"{url}/metrics").raise_for_status().text for url in urls)
        families = (family for page in pages for family in text_string_to_metric_families(page))
        return Samples(sample for family in families for sample in family.samples)

    # The API server

    @property
    def env(self):
        """An environment in which kubectl and the boundedrun command reach this cluster."""
        return os.environ | {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.dir / "kubectl-cache"),
            "PATH": os.pathsep.join([str(Path(self.info["kubectl"]).parent), *os.get_exec_path()]),
        }

    def kubectl(self, *args, input=None, check=True):  # noqa: A002 - as in subprocess.run
        """The real kubectl, for what a user would type. Returns the CompletedProcess, with text."""
        command = [self.info["kubectl"], *map(str, args)]
        done = subprocess.run(command, input=input or "", env=self.env, capture_output=True, text=True)
        assert not (check and done.returncode), f"kubectl {' '.join(command[1:])}: {done.stderr}"
        return done

    def request(self, method, path, **options):
        """Any other call, with httpx's options."""
        response = self._api.request(method, path, **options)
        if response.is_error:
            raise ApiError(response)
        return response

    def apply(self, *objects, namespace="default"):
        """Server-side apply, refusing unknown fields. Returns the last object as it was stored.

        `namespace` is for objects that need one and name none.
        """
        for body in objects:
            kind, meta = body["kind"], body["metadata"]
            scope = None if kind in CLUSTER_SCOPED else meta.get("namespace", namespace)
            plural = kind.lower() + ("es" if kind.endswith("ch") else "s")
            stored = self.request(
                "PATCH",
                _path((body["apiVersion"], plural), scope, meta["name"]),
                content=json.dumps(body),
                params={"fieldManager": "tests", "force": "true", "fieldValidation": "Strict"},
                headers={"Content-Type": "application/apply-patch+yaml"},
            )
        return stored.json()

    def get(self, kind, namespace, name):
        """The object, or None."""
        try:
            return self.request("GET", _path(kind, namespace, name)).json()
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def list(self, kind, namespace=None, *, labels="", fields=""):
        selectors = {"labelSelector": labels, "fieldSelector": fields}
        return self.request("GET", _path(kind, namespace), params=selectors).json()["items"]

    def patch(self, kind, namespace, name, body, *, subresource=None):
        """A JSON merge patch."""
        headers = {"Content-Type": "application/merge-patch+json"}
        path = _path(kind, namespace, name, subresource)
        return self.request("PATCH", path, content=json.dumps(body), headers=headers).json()

    def delete(self, kind, namespace, name, **options):
        """Does not wait, and takes what the object owns too. `options` are DeleteOptions."""
        try:
            self.request(
                "DELETE", _path(kind, namespace, name), json={"propagationPolicy": "Background"} | options
            )
        except ApiError as error:
            if error.status != 404:
                raise

    def evict(self, namespace, name):
        body = manifest("Eviction", name, "policy/v1")
        self.request("POST", _path("pods", namespace, name, "eviction"), json=body)

    def wait(self, kind, namespace, name, until=None, *, timeout=60, **status):
        """The object, once its status has these fields and `until(object)` holds."""

        def reached():
            found = self.get(kind, namespace, name)
            assert found, f"{kind} {name} does not exist"
            now = found.get("status", {})
            assert status.items() <= now.items() and (not until or until(found)), pprint.pformat(now)
            return found

        return eventually(reached, timeout)

    def new_namespace(self):
        name = f"test-{uuid.uuid4().hex[:8]}"
        self.apply(manifest("Namespace", name))
        eventually(lambda: self.get("serviceaccounts", name, "default"))
        return name

    def clear(self, namespace):
        """Deletes all that runs there. Deleting a namespace would cost some 70 requests, for every kind."""
        for kind in ("cronjobs", "batches", "runs", "quotas", "jobs", "pods"):
            self.request("DELETE", _path(kind, namespace), json={"propagationPolicy": "Background"})

    def events(self, namespace, name, **fields):
        """Events about the object of this name, narrowed by `reason` or `type`."""
        selector = {"involvedObject.name": name, **fields}
        return self.list("events", namespace, fields=",".join(f"{k}={v}" for k, v in selector.items()))

    def logs(self, namespace, name, **options):
        """`options` are PodLogOptions, such as `container` and `tailLines`."""
        return self.request("GET", _path("pods", namespace, name, "log"), params=options).text


def _path(kind, namespace, *rest):
    version, plural = KINDS.get(kind, kind)
    root = "/apis" if "/" in version else "/api"
    scope = f"namespaces/{namespace}" if namespace else None
    return "/".join(filter(None, [root, version, scope, plural, *rest]))
