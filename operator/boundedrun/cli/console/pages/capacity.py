"""What runs draw on: the ladders' health, and the namespaces' quotas."""

import time

from flask import Blueprint, render_template

from boundedrun.cli.commands.ladder.status import remarks
from boundedrun.cli.console import fleet

routes = Blueprint("capacity", __name__)


@routes.get("/ladders")
def ladders() -> str:
    known, now = fleet.current(), time.time()
    # A tenant may not read ladders, but their quota's status lists the models that they can reach.
    offered = {
        (rung.ladder, rung.role, rung.model): rung for q in known.quotas.items() for rung in q.status.rungs
    }
    return render_template(
        "ladders.html",
        ladders=sorted(known.ladders.items(), key=lambda ladder: ladder.metadata.name),
        remarks=lambda rung: remarks(rung, now),
        offered=offered.values(),
    )


@routes.get("/quotas")
def quotas() -> str:
    known = fleet.current()
    return render_template(
        "quotas.html",
        quotas=sorted(
            known.quotas.items(), key=lambda quota: (quota.metadata.namespace, quota.metadata.name)
        ),
        defaults=[ladder for ladder in known.ladders.items() if ladder.spec.quota],
    )
