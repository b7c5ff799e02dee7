"""Finds the cluster and the credentials as kubectl does, with the official client's loader."""

# mypy: allow-untyped-calls

import logging
import os
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from kubernetes.client import Configuration
from kubernetes.config import ConfigException, load_incluster_config
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from boundedrun.cli.errors import Failure, did_you_mean

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_CHECK_IT = "Check it with `kubectl config view`."
_NO_CLUSTER = "Set KUBECONFIG, start a cluster with `boundedrun dev`, or use --local."


def load(kubeconfig: str | None, context: str | None) -> tuple[Configuration, str, str]:
    """The connection's settings, the namespace to use by default, and the context's name if there is one."""
    listed = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [Path(path).expanduser() for path in listed.split(os.pathsep) if path]
    present = [str(path) for path in paths if path.is_file() and path.stat().st_size]
    settings = Configuration()
    logging.getLogger().addFilter(_fail_with_plugin)
    try:
        if present:
            return settings, *_from_files(present, context, settings)
        if "KUBERNETES_SERVICE_HOST" in os.environ and _POD_NAMESPACE.exists() and not context:
            load_incluster_config(settings)
            return settings, _POD_NAMESPACE.read_text().strip(), ""
    except yaml.YAMLError as error:  # its message would quote the file, which holds credentials
        raise Failure(f"The kubeconfig {listed} is not valid YAML. {_CHECK_IT}") from error
    except (ConfigException, OSError, ValueError, LookupError, TypeError) as error:
        raise Failure(f"Cannot use the kubeconfig {listed}: {error}. {_CHECK_IT}") from error
    raise Failure(f"No cluster: there is no kubeconfig at {listed}. {_NO_CLUSTER}")


def _from_files(paths: list[str], context: str | None, settings: Configuration) -> tuple[str, str]:
    merged = KubeConfigMerger(os.pathsep.join(paths))
    # kubectl takes the first file's current context. The loader would take the last's: another cluster.
    current = (file.get("current-context") for file in merged.config_files.values())
    if not (context := context or next(filter(None, current), None)):
        raise Failure(f"No cluster: the kubeconfig has no current context. Give --context. {_NO_CLUSTER}")
    known = [entry["name"] for entry in merged.config.value["contexts"]]
    if context not in known:
        hint = did_you_mean(context, known) or " See `kubectl config get-contexts`."
        raise Failure(f"The kubeconfig has no context {context!r}.{hint}")
    loader = KubeConfigLoader(
        merged.config, context, config_base_path=None, config_persister=merged.save_changes
    )
    proxy_from_environment, settings.proxy = settings.proxy, None
    loader.load_and_set(settings)
    if urlsplit(settings.host).hostname not in ("127.0.0.1", "::1", "localhost"):
        settings.proxy = settings.proxy or proxy_from_environment
    return str(loader.current_context["context"].get("namespace") or "default"), context


def _fail_with_plugin(record: logging.LogRecord) -> bool:
    """The loader only logs an exec plugin's failure, and would go on with no credentials."""
    if Path(record.pathname).name == "kube_config.py" and record.levelno >= logging.ERROR:
        raise Failure(f"The kubeconfig's credential plugin failed: {record.getMessage()}. Log in again.")
    return True
