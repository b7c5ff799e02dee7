"""The other gateways, and the bare relay. Each gateway is installed once, into the user's cache."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks import ROOT
from benchmarks.load import Proxy
from benchmarks.processes import serving
from benchmarks.servers.mock import MODELS
from benchmarks.stage import PRICE, Provider
from support.cluster import Process, eventually

LITELLM = "1.108.22"
"""For the sections that need its budgets or its Python paths. `PEERS` has the one with a Rust path."""
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "boundedrun" / "bench"
_SERVERS = ROOT / "benchmarks" / "servers"
_UNPUBLISHED = ("litellm-enterprise", "litellm-proxy-extras")
"""LiteLLM 1.114.3 asks for versions of these that cannot be had, and serves calls without them."""
_SWITCHYARD_FORMATS = {
    "chat": "openai_chat",
    "responses": "openai_responses",
    "messages": "anthropic_messages",
}
LITELLM_KEY = "sk-benchmark-0123456789abcdef"
_LITELLM_OFFLINE = {
    f"LITELLM_LOCAL_{what}": "True"
    for what in (
        "MODEL_COST_MAP",
        "ANTHROPIC_BETA_HEADERS",
        "AUTOROUTER_PRESETS",
        "BLOG_POSTS",
        "POLICY_TEMPLATES",
    )
}


class Peer(NamedTuple):
    label: str
    package: str
    version: str
    protocols: tuple[str, ...]
    """Those that it passes on in the same protocol, from Rust."""
    start: Callable[[Path, Provider, str], AbstractContextManager[Proxy]]
    excludes: tuple[str, ...] = ()

    def install(self) -> Path:
        return _installed(self.package, self.version, self.excludes)


@contextmanager
def relay(provider: Provider) -> Iterator[Proxy]:
    argv = [sys.executable, "-m", "benchmarks.servers.relay", "{port}", provider.url]
    with serving(argv, _environment(provider)) as process:
        yield Proxy("relay", process, key="relay")


@contextmanager
def _smg(folder: Path, provider: Provider, protocol: str) -> Iterator[Proxy]:
    argv = [folder / "bin/smg", "launch", "--host=127.0.0.1", "--port={port}", "--policy=round_robin"]
    argv += [f"--backend={'anthropic' if protocol == 'messages' else 'openai'}", "--history-backend=none"]
    argv += ["--prometheus-host=127.0.0.1", "--prometheus-port={other_port}", "--log-level=warn"]
    with serving([*argv, "--worker-urls", provider.url], _environment(provider)) as process:
        eventually(lambda: provider.web.get(f"{process.url}/readiness").is_success)
        yield Proxy("smg", process, key="smg")


@contextmanager
def _switchyard(folder: Path, provider: Provider, protocol: str) -> Iterator[Proxy]:
    lines = ["schema_version = 1"]
    for client, name in (("own", protocol), ("chat", "chat")):
        lines += [f"[llm_clients.{client}]", f'format = "{_SWITCHYARD_FORMATS[name]}"']
        lines += [f'base_url = "{provider.url}/v1"', 'api_key_env = "KEY"']
    routes = {model: (model, "own") for model in MODELS} | {"translated": ("instant", "chat")}
    for role, (model, client) in routes.items():
        lines += [f"[targets.{role}]", f'id = "{model}"', f'llm_client = "{client}"']
        lines += [f"[routes.{role}]", f'id = "{role}"', 'type = "passthrough"', f'target = "{role}"']
    with _embedded(folder, provider, "switchyard", lines) as process:
        yield Proxy("switchyard", process, key="switchyard")


@contextmanager
def _tensorzero(folder: Path, provider: Provider, protocol: str) -> Iterator[Proxy]:
    lines = ["[gateway]", "disable_pseudonymous_usage_analytics = true", "observability.enabled = false"]
    for model in MODELS:
        lines += [f"[models.{model}]", 'routing = ["mock"]', f"[models.{model}.providers.mock]"]
        lines += ['type = "openai"', f'model_name = "{model}"', f'api_base = "{provider.url}/v1/"']
        lines += ['api_key_location = "env::KEY"']
    with _embedded(folder, provider, "tensorzero", lines) as process:
        url = f"http://127.0.0.1:{provider.web.get(process.url).text}"
        model = "tensorzero::model_name::{role}"
        yield Proxy("tensorzero", process._replace(url=url), "tensorzero", model, path_prefix="/openai")


@contextmanager
def _embedded(folder: Path, provider: Provider, name: str, config: list[str]) -> Iterator[Process]:
    """For a gateway whose package has no command, and starts its Rust server from Python."""
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as file:
        Path(file.name).write_text("\n".join(config))
        argv = [folder / "bin/python", _SERVERS / "embedded.py", name, file.name, "{port}"]
        with serving(argv, _environment(provider) | {"KEY": name, "RUST_LOG": "warn"}) as process:
            yield process


@contextmanager
def _litellm_rust(folder: Path, provider: Provider, protocol: str) -> Iterator[Proxy]:
    params = {"api_key": "litellm", "api_base": provider.url}
    models = [{"model_name": m, "litellm_params": params | {"model": f"anthropic/{m}"}} for m in MODELS]
    env = _environment(provider) | {"LITELLM_RUST_FIRST": "true"}
    with litellm_with({"model_list": models}, folder, env) as process:
        eventually(lambda: provider.web.get(f"{process.url}/health/readiness").is_success, timeout=180)
        yield Proxy("litellm", process, key=LITELLM_KEY, proof=("x-litellm-gateway", "rust"))


def _environment(provider: Provider) -> dict[str, str]:
    return {"DO_NOT_TRACK": "1"} | ({"SSL_CERT_FILE": str(provider.ca_file)} if provider.ca_file else {})


PEERS = {
    "smg": Peer("SMG", "smg", "1.13.0", ("chat", "responses", "messages"), _smg),
    "switchyard": Peer("Switchyard", "nemo-switchyard", "0.3.0", tuple(_SWITCHYARD_FORMATS), _switchyard),
    "tensorzero": Peer("TensorZero", "tensorzero", "2026.6.0", ("chat",), _tensorzero),
    "litellm": Peer("LiteLLM", "litellm[proxy]", "1.114.3", ("messages",), _litellm_rust, _UNPUBLISHED),
}


@contextmanager
def litellm(provider: Provider, *, budgets: bool = False) -> Iterator[Proxy]:
    """With `budgets`, a key such as `sk-NAME-0.5` has a budget of that many dollars."""
    general = {"master_key": LITELLM_KEY}
    if budgets:
        general |= {
            "custom_auth": "benchmarks.servers.litellm_keys.look_up",
            "custom_auth_run_common_checks": True,
        }
    config = {
        "model_list": list(_litellm_models(provider)),
        "general_settings": general,
        "litellm_settings": {"use_chat_completions_url_for_anthropic_messages": True},
    }
    with litellm_with(config) as process:
        yield Proxy("litellm", process, key=LITELLM_KEY, model="{role}-{protocol}")


@contextmanager
def litellm_with(config: dict, folder: Path | None = None, env: dict | None = None) -> Iterator[Process]:
    env = _LITELLM_OFFLINE | {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": "ERROR"} | (env or {})
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        Path(file.name).write_text(json.dumps({"general_settings": {"master_key": LITELLM_KEY}} | config))
        argv = [
            (folder or litellm_folder()) / "bin/litellm",
            f"--config={file.name}",
            "--host=127.0.0.1",
            "--port={port}",
        ]
        with serving(argv, env) as process:
            yield process


def litellm_folder() -> Path:
    return _installed("litellm[proxy]", LITELLM)


def _litellm_models(provider: Provider) -> Iterator[dict]:
    common = {
        "api_key": "litellm",
        "input_cost_per_token": PRICE["inputUSDPerMillion"] / 1e6,
        "output_cost_per_token": PRICE["outputUSDPerMillion"] / 1e6,
    }
    openai = common | {"api_base": f"{provider.url}/v1"}
    routes = {}
    for model in ("instant", "paced"):
        routes[f"{model}-chat"] = routes[f"{model}-responses"] = openai | {"model": f"openai/{model}"}
        routes[f"{model}-messages"] = common | {"model": f"anthropic/{model}", "api_base": provider.url}
    for name, params in routes.items():
        info = {"supports_native_streaming": True, "max_output_tokens": 32_000}
        yield {"model_name": name, "litellm_params": params, "model_info": info}


def _installed(package: str, version: str, excludes: tuple[str, ...] = ()) -> Path:
    folder = _CACHE / f"{package.partition('[')[0]}-{version}"
    if not (folder / "installed").exists():
        print(f"Installing {package} {version} into {folder} (once)", file=sys.stderr)
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--allow-existing", f"--python={sys.executable}", folder], check=True)
        (folder / "excludes.txt").write_text("\n".join(excludes))
        options = [f"--python={folder}", f"--excludes={folder / 'excludes.txt'}"]
        subprocess.run([*uv, "pip", "install", *options, f"{package}=={version}"], check=True)
        (folder / "installed").touch()
    return folder
