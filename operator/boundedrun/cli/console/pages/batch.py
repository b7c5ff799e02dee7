"""A batch's page: its progress, its total, and its items' runs."""

import time

from flask import Blueprint, render_template

from boundedrun.cli.client import batches
from boundedrun.cli.console import fleet, rows
from boundedrun.cli.console.pages.lists import listing

routes = Blueprint("batch", __name__)


@routes.get("/batches/<namespace>/<name>")
def page(namespace: str, name: str) -> str:
    known = fleet.current()
    batch = batches.get(known.within(namespace), name)
    items = [
        row
        for row in known.runs.items()
        if row.batch_uid == batch.metadata.uid and row.namespace == namespace
    ]
    return render_template(
        "batch.html", batch=batch, row=rows.of_batch(batch, time.time()), listing=listing(items)
    )
