"""`boundedrun ladder probe`: the operator's probe, sent from this machine."""

import asyncio
import os
import time
from collections.abc import Callable
from functools import partial

import click
from rich.text import Text

from boundedrun.api import units
from boundedrun.api.fields import Json
from boundedrun.api.ladder import Provider, Rung, RungPrice
from boundedrun.api.ladder_status import PriceInForce
from boundedrun.cli.client import ladders
from boundedrun.cli.client.cluster import Cluster, cluster_options
from boundedrun.cli.errors import Exit, Failure, Misuse
from boundedrun.cli.files import manifests
from boundedrun.cli.files.ladder_draft import Draft, NotCarried
from boundedrun.cli.options import provider_keys
from boundedrun.cli.options.pairs import pairs_option
from boundedrun.cli.options.places import project_option, region_option
from boundedrun.cli.views import parts
from boundedrun.cli.views.output import emit, note, output_option
from boundedrun.cli.views.parts import price
from boundedrun.providers.backends import targets
from boundedrun.providers.backends.probe import Prober

Credentials = Callable[[Json], tuple[str | None, str | None]]  # from a provider to its key and its CA

_MOST_SHOWN = 20
_STAND_IN_PRICE = RungPrice(input_usd_per_million=0, output_usd_per_million=0)


@click.command("probe")
@click.argument("names", metavar="[LADDER] [PROVIDER/MODEL]...", nargs=-1)
@click.option(
    "-f",
    "--filename",
    "file",
    type=click.Path(exists=True, dir_okay=False, allow_dash=True),
    help="A ladder that is not applied.",
)
@provider_keys.key_option
@pairs_option("--url", "urls", metavar="PROVIDER=URL", help="The address of a provider that no ladder lists.")
@region_option
@project_option
@click.option("--free", is_flag=True, help="Only read the providers' lists of models.")
@output_option()
@cluster_options
def command(
    cluster: Cluster,
    names: tuple[str, ...],
    file: str | None,
    keys: dict[str, str],
    urls: dict[str, str],
    regions: dict[str, str],
    projects: dict[str, str],
    free: bool,
    output: str | None,
) -> None:
    """Test models from this machine, with one call of at most 16 output tokens each. Exits 1 if any is down.

    For a whole ladder, it also names the models that each provider offers and the ladder lacks.

    \b
      boundedrun ladder probe                    # the cluster's default ladder
      boundedrun ladder probe -f ladder.yaml     # keys from your variables
      boundedrun ladder probe default cloud/new  # a model that it does not list
      boundedrun ladder probe openai/gpt-5       # no ladder at all
    """
    models = [name for name in names if "/" in name]
    name, *others = [name for name in names if "/" not in name] or [""]
    if others:
        raise click.UsageError("Name one ladder, and write each model as provider/model.")
    if cluster.local and not (file or models or name):
        raise Misuse("A local run's ladder is a file. Name it with -f FILE.")
    draft = Draft(urls, places={"region": regions, "project": projects})
    if file or (models and not name):
        spec = manifests.read_ladder(file, name)["spec"] if file else {"providers": []}
        results = _probe(
            spec, models, draft, keys, lambda provider: (provider_keys.read(provider, keys), None), free
        )
    else:
        ladder = ladders.fetch(cluster, name or "default")
        results = _probe(
            ladder["spec"], models, draft, keys, partial(_from_cluster, cluster, ladder, keys), free
        )
    if output:
        emit(results, output)
    else:
        parts.show(parts.grid(map(_row, results)))
        if cost := sum(units.to_pico(result.get("costUSD", 0)) for result in results):
            note(f"These probes cost {units.show_usd(cost)}.")
        for result in results:
            if offered := result.get("alsoOffered"):
                more = len(offered) - _MOST_SHOWN
                rest = f", and {more} more that -o json lists" if more > 0 else ""
                note(f"{result['provider']} also offers {', '.join(offered[:_MOST_SHOWN])}{rest}.")
    if not all(result["up"] for result in results):
        raise click.exceptions.Exit(Exit.FAILED)


def _from_cluster(
    cluster: Cluster, ladder: Json, named: dict[str, str], provider: Json
) -> tuple[str | None, str | None]:
    """A cluster's ladder never chooses where the user's variables or cloud identity are sent."""
    variable = named.get(provider["name"])
    if not variable and Provider.model_validate(provider).uses_workload_identity:
        raise Failure("it uses the pod's identity: see `ladder status`, or probe with your own by -f FILE")
    key = (
        os.environ[variable] if variable else ladders.secret(cluster, ladder, provider.get("apiKeySecretRef"))
    )
    return key, ladders.secret(cluster, ladder, provider.get("caSecretRef"))


def _probe(
    spec: Json,
    models: list[str],
    draft: Draft,
    keys: dict[str, str],
    credentials: Credentials,
    free: bool,
) -> list[Json]:
    listed = {f"{r['provider']}/{r['model']}": r for role in spec.get("roles", {}).values() for r in role}
    draft.providers = list(spec["providers"])
    rungs = [
        listed.get(model) or _unlisted(model, draft, bool(spec["providers"]))
        for model in dict.fromkeys(models)
    ]
    rungs = rungs or list(listed.values())
    if not rungs:
        raise Failure("The ladder has no models. Name one as provider/model.")
    provider_keys.check(keys, draft.providers)

    async def probe_all() -> list[list[Json]]:
        async with Prober() as prober:
            groups = [
                (p, own) for p in draft.providers if (own := [r for r in rungs if r["provider"] == p["name"]])
            ]
            return await asyncio.gather(
                *(_one_provider(prober, p, own, credentials, free, not models) for p, own in groups)
            )

    results = {(r["provider"], r["model"]): r for group in asyncio.run(probe_all()) for r in group}
    return [results[rung["provider"], rung["model"]] for rung in rungs]


def _unlisted(text: str, draft: Draft, has_ladder: bool) -> Json:
    provider, _, model = text.partition("/")
    known = [each["name"] for each in draft.providers]
    if has_ladder and provider not in known:
        raise Misuse(f"The ladder has no provider {provider!r}. It has {', '.join(known)}.")
    try:
        rung = {"provider": provider, "model": model} if has_ladder else draft.rung(text)
    except NotCarried as error:
        raise Misuse(f"{text}: {error}.") from None
    if problems := manifests.problems(Draft({}, draft.providers, {"probe": [rung]}).manifest("probe")):
        raise Misuse(f"{text}: {problems[0].place[-1]} {problems[0].message}.")
    return rung


async def _one_provider(
    prober: Prober, provider: Json, rungs: list[Json], credentials: Credentials, free: bool, is_whole: bool
) -> list[Json]:
    """Makes one call at a time, because the provider's rate limits are not known here."""
    names = [{"provider": rung["provider"], "model": rung["model"]} for rung in rungs]
    try:
        endpoint = targets.Endpoint.of(Provider.model_validate(provider), *credentials(provider))
    except (Failure, ValueError) as error:
        return [name | {"up": False, "reason": "NotProbed", "message": str(error)} for name in names]
    specs = [Rung.model_validate(rung) for rung in rungs]
    results = [
        name | await _one_rung(prober, endpoint, rung, free) for name, rung in zip(names, specs, strict=True)
    ]
    if is_whole and any(result["up"] for result in results):
        listed = [targets.Target.of(endpoint, rung, None) for rung in specs]
        results[0]["alsoOffered"] = await prober.others_offered(listed, time.time())
    return results


async def _one_rung(prober: Prober, endpoint: targets.Endpoint, rung: Rung, free: bool) -> Json:
    now, began = time.time(), time.monotonic()
    target = targets.Target.of(endpoint, rung, None)
    rates = target.price.in_force(now) if target.price else None
    if not rates:  # a run never calls such a rung, but a person may ask whether it is alive
        target = targets.Target.of(endpoint, rung.model_copy(update={"price": _STAND_IN_PRICE}), None)
    probe = await (prober.check if free else prober.call)(target, now)
    failure = probe.failure
    return {
        "up": failure is None,
        "reason": failure.reason if failure else "Listed" if free else "Answered",
        "message": failure.message if failure else "",
        "seconds": round(time.monotonic() - began, 3),
        "price": rates and rates.to_json(),
        **({"costUSD": units.to_usd(probe.pico_usd)} if rates else {}),
    }


def _row(result: Json) -> list[str | Text]:
    label = f"{result['provider']}/{result['model']}"
    if not result["up"]:
        return [parts.text("down", "red"), label, f"{result['reason']}: {result['message']}"]
    rates = result["price"] and PriceInForce.model_validate(result["price"])
    cost = price(rates) if rates else "no price: give its rung one, or runs skip it"
    return [
        parts.text("up", "green"),
        label,
        f"{result['reason'].lower()} in {result['seconds'] * 1000:,.0f} ms; {cost}",
    ]
