"""How each program of the cluster is started."""

import os
import sys
from pathlib import Path

from boundedrun.dev.control_plane.pki import Identity
from boundedrun.dev.host.supervisor import Program

NAMESPACE = "boundedrun-system"
HISTORY_SERVICE = "boundedrun-history"
CONTROLLERS = (
    "cronjob-controller",
    "garbage-collector-controller",
    "job-controller",
    "namespace-controller",
    "persistentvolumeclaim-protection-controller",
    "pod-garbage-collector-controller",
    "serviceaccount-controller",
    "ttl-after-finished-controller",
)
# What the operator and gateways inherit. Provider keys reach them through Secrets, as on any cluster.
INHERITED = (
    *("PATH", "HOME", "LANG", "TMPDIR", "TZ", "PYTHONPATH", "LD_LIBRARY_PATH"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    # These say where a cloud's library finds the user's identity. None of them holds a secret.
    *("AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_ENDPOINT_URL_STS"),
    *("AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS"),
    *("AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_FEDERATED_TOKEN_FILE", "AZURE_AUTHORITY_HOST"),
)


def etcd(programs: Path, data: Path, me: Identity, port: int, peer_port: int, fsync: bool) -> Program:
    url, peer_url = f"https://127.0.0.1:{port}", f"https://127.0.0.1:{peer_port}"
    tls = {
        "cert-file": me.certificate,
        "key-file": me.key,
        "trusted-ca-file": me.authority,
        "client-cert-auth": "true",
    }
    flags = {
        "data-dir": data,
        "listen-client-urls": url,
        "advertise-client-urls": url,
        "listen-peer-urls": peer_url,
        "initial-advertise-peer-urls": peer_url,
        "initial-cluster": f"default={peer_url}",
        **tls,
        **{f"peer-{name}": value for name, value in tls.items()},
        "enable-grpc-gateway": "false",
        "election-timeout": 500,  # the only member waits this long to elect itself
        "snapshot-count": 5000,  # it keeps this many writes in memory, and replays them when it starts
        "unsafe-no-fsync": str(not fsync).lower(),
        "logger": "zap",
        "log-level": "warn",
    }
    return Program("etcd", _argv(programs / "etcd", flags), url, _go_settings(), grace=3)


def apiserver(
    programs: Path, me: Identity, signer: Identity, front_proxy: Identity, port: int, etcd_url: str
) -> Program:
    flags = {
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": port,
        "tls-cert-file": me.certificate,
        "tls-private-key-file": me.key,
        "client-ca-file": me.authority,
        "anonymous-auth": "false",
        "authorization-mode": "RBAC",
        "etcd-servers": etcd_url,
        "etcd-cafile": me.authority,
        "etcd-certfile": me.certificate,
        "etcd-keyfile": me.key,
        "kubelet-certificate-authority": me.authority,
        "kubelet-client-certificate": me.certificate,
        "kubelet-client-key": me.key,
        "kubelet-preferred-address-types": "InternalIP",
        "proxy-client-cert-file": front_proxy.certificate,
        "proxy-client-key-file": front_proxy.key,
        "requestheader-client-ca-file": front_proxy.authority,
        "requestheader-username-headers": "X-Remote-User",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
        "service-account-issuer": "https://kubernetes.default.svc",
        "service-account-key-file": signer.key,
        "service-account-signing-key-file": signer.key,
        "service-cluster-ip-range": "10.96.0.0/24",
        "endpoint-reconciler-type": "none",  # a Service may not point at loopback
        "disable-admission-plugins": "TaintNodesByCondition",  # no controller would lift the taint
        "enable-priority-and-fairness": "false",
        "profiling": "false",
    }
    argv = _argv(programs / "kube-apiserver", flags)
    return Program("apiserver", argv, f"https://127.0.0.1:{port}", _go_settings())


def controller_manager(programs: Path, kubeconfig: Path) -> Program:
    flags = {
        "kubeconfig": kubeconfig,
        "controllers": ",".join(CONTROLLERS),
        "leader-elect": "false",
        "secure-port": 0,
        "kube-api-qps": 500,
        "kube-api-burst": 1000,
        "feature-gates": "WatchListClient=false",  # conda-forge's etcd is too old for it
    }
    argv = _argv(programs / "kube-controller-manager", flags)
    return Program("controller-manager", argv, env=_go_settings())


def operator(kubeconfig: Path, port: int, has_history: bool) -> Program:
    return _ours("operator", "boundedrun.controller", kubeconfig, port, 3, HISTORY=str(has_history).lower())


def gateway(index: int, kubeconfig: Path, port: int, has_history: bool) -> Program:
    return _ours(
        f"gateway-{index}", "boundedrun.gateway", kubeconfig, port, 10, HISTORY=str(has_history).lower()
    )


def history(kubeconfig: Path, folder: Path, port: int, api_port: int) -> Program:
    settings = {
        "HISTORY_DATABASE": os.environ.get("BOUNDEDRUN_HISTORY_DATABASE", f"sqlite:///{folder}/history.db"),
        "HISTORY_LISTEN": f"127.0.0.1:{api_port}",
        "HISTORY_SERVICE": HISTORY_SERVICE,
        "HISTORY_SERVICE_PORT": str(api_port),
    }
    return _ours("history", "boundedrun.history", kubeconfig, port, 3, **settings)


def direct_to_loopback() -> dict[str, str]:
    """The variables that keep a proxy out of the cluster's own traffic."""
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    hosts = listed if listed == "*" else ",".join(filter(None, [listed, "127.0.0.1", "localhost"]))
    return {"no_proxy": hosts, "NO_PROXY": hosts}


def _ours(name: str, module: str, kubeconfig: Path, port: int, grace: float, **settings: str) -> Program:
    prefixes = ("BOUNDEDRUN_", "OTEL_")
    inherited = {k: v for k, v in os.environ.items() if k.upper() in INHERITED or k.startswith(prefixes)}
    env = {
        **inherited,
        **direct_to_loopback(),
        "PYTHONUNBUFFERED": "1",
        "KUBECONFIG": str(kubeconfig),
        "BOUNDEDRUN_NAMESPACE": NAMESPACE,
        "BOUNDEDRUN_LISTEN": f"127.0.0.1:{port}",
        "BOUNDEDRUN_REPLICA": name,
        **{f"BOUNDEDRUN_{key}": value for key, value in settings.items()},
    }
    return Program(name, [sys.executable, "-m", module], f"http://127.0.0.1:{port}", env, grace)


def _go_settings() -> dict[str, str]:
    """All that the control plane inherits: how much memory and how many cores Go's runtime uses."""
    return {name: os.environ[name] for name in ("GOGC", "GOMEMLIMIT", "GOMAXPROCS") if name in os.environ}


def _argv(program: Path, flags: dict[str, object]) -> list[str]:
    return [str(program), *(f"--{name}={value}" for name, value in flags.items())]
