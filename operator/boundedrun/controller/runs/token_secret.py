"""The Secret through which the owner of a run with no template gets its token."""

from boundedrun.api.run import BoundedRun
from boundedrun.api.start import Start
from boundedrun.controller.jobs import manifests
from boundedrun.controller.jobs.manifests import Installation
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ignoring
from boundedrun.kube.informer import key_of
from boundedrun.kube.resources import SECRETS


async def publish(kube: Kube, run: BoundedRun, start: Start, token: str, setup: Installation) -> None:
    secret = manifests.token_secret(run, start, token, setup)
    with ignoring(409):
        await kube.create(SECRETS, secret)
        return
    await kube.delete(SECRETS, *key_of(secret))  # An earlier run of this name left it.
    await kube.create(SECRETS, secret)


async def exists(kube: Kube, run: BoundedRun, start: Start, setup: Installation) -> bool:
    """The operator may not read tenants' Secrets, so it asks whether this one could be made."""
    secret = manifests.token_secret(run, start, "", setup)
    with ignoring(409):
        await kube.send("POST", SECRETS.path(run.metadata.namespace), secret, {"dryRun": "All"})
        return False
    return True
