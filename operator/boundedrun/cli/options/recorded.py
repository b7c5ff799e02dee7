"""Chooses one run from the history, where a name may have had several."""

import click

from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.client.history import History
from boundedrun.cli.client.transport import Json, NotFound
from boundedrun.cli.errors import Failure
from boundedrun.cli.views.output import note

uid_option = click.option("--uid", default="", metavar="UID", help="An earlier run that had this name.")


def find(cluster: Cluster, name: str, uid: str) -> Json:
    """The run that has the name now, or else the last that had it."""
    try:
        uid = uid or cluster.get(cluster.runs(name))["metadata"]["uid"]
        is_live = True
    except NotFound:
        is_live = False
    try:
        found = History(cluster).run(cluster.namespace, name, uid)
    except NotFound as error:
        hint = " Records take a few seconds to arrive." if is_live else cluster.similar(cluster.runs(), name)
        raise Failure(error.message + hint) from None
    if found["deletedAt"]:
        note(f"This run was deleted at {found['deletedAt']}.")
    return found
