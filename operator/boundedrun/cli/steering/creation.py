"""What `run` and `wrap` share: checking a new run, making it, and saying what it may spend."""

from collections.abc import Collection

from boundedrun.api import units
from boundedrun.api.fields import Json
from boundedrun.cli.client import ladders
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.errors import Failure, Misuse
from boundedrun.cli.files import manifests
from boundedrun.cli.steering import new_run
from boundedrun.kube.errors import ignoring


def checked(run: Json, cluster: Cluster) -> Json:
    if cluster.given_namespace:
        run["metadata"]["namespace"] = cluster.given_namespace
    if problems := manifests.problems(run):
        raise Misuse(f"This run would be refused: {problems[0].field} {problems[0].message}.")
    return run


def settle_roles(cluster: Cluster, spec: Json) -> None:
    name = spec.get("ladder", "default")
    with ignoring(403):  # A tenant may use a ladder that it may not read.
        spec["roles"] = new_run.roles(spec.get("roles", []), ladders.fetch(cluster, name))


def create(cluster: Cluster, run: Json) -> Json:
    with ignoring(409):
        return cluster.write("POST", cluster.runs(), run)
    name = run["metadata"]["name"]
    raise Failure(f"{name} exists. Choose another name, or see `{cluster.command('status', name)}`.")


def announcement(run: Json, given: Collection[str]) -> str:
    """`given` names the ceilings that the user chose."""
    budget = run["spec"]["budget"]
    words = {
        "costUSD": units.show_usd(units.to_pico(budget["costUSD"])),
        "tokens": "{} tokens",
        "wallTime": "{}",
        "attempts": units.count(budget["attempts"], "attempt"),
        "calls": units.count(budget.get("calls", 0), "call"),
    }
    shown = {field: form.format(budget[field]) for field, form in words.items() if field in budget}
    declared = ", ".join(text for field, text in shown.items() if field in given)
    derived = ", ".join(text for field, text in shown.items() if field not in given)
    return f"{run['metadata']['name']} may spend {declared}" + (f" (derived: {derived})." if derived else ".")
