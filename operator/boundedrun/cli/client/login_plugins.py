"""Logs in by an exec plugin, with the official client's loader.

That client is slow to import, so only a kubeconfig that has a plugin loads it.
"""

# mypy: allow-untyped-calls

import logging
import ssl
import sys
from pathlib import Path
from typing import Any

from boundedrun.cli.client.connection import Login
from boundedrun.cli.errors import Failure

# The client loads google.auth if it can, for a way of logging in that kubectl has dropped.
# That would take another tenth of a second, so it is hidden for this one import.
if "google.auth" not in sys.modules:
    sys.modules["google.auth"] = None  # type: ignore[assignment]
    import kubernetes.config  # noqa: F401

    del sys.modules["google.auth"]

from kubernetes.client import Configuration
from kubernetes.config import ConfigException
from kubernetes.config.kube_config import KubeConfigLoader


def log_in(cluster: dict[str, Any], plugin: dict[str, Any], folder: Path, tls: ssl.SSLContext) -> Login:
    """A plugin's certificate is added to `tls`."""
    # The loader would look for the authority's file beside the user's, and the caller has read it already.
    cluster = {name: value for name, value in cluster.items() if name != "certificate-authority"}
    config = {
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": cluster}],
        "users": [{"name": "only", "user": {"exec": plugin}}],
    }
    settings = Configuration()
    logging.getLogger().addFilter(_fail_with_plugin)
    try:
        KubeConfigLoader(config, "only", None, str(folder)).load_and_set(settings)
    except ConfigException as error:
        raise ValueError(error) from error
    if settings.cert_file:
        tls.load_cert_chain(settings.cert_file, settings.key_file)
    return lambda: settings.get_api_key_with_prefix("BearerToken")


def _fail_with_plugin(record: logging.LogRecord) -> bool:
    """The loader only logs an exec plugin's failure, and would go on with no credentials."""
    if Path(record.pathname).name == "kube_config.py" and record.levelno >= logging.ERROR:
        raise Failure(f"The kubeconfig's credential plugin failed: {record.getMessage()}. Log in again.")
    return True
