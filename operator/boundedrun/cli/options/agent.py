"""`--agent NAME`: a run of a known agent, which needs no command and no image."""

import click

from boundedrun import presets
from boundedrun.api.fields import Json

agent_option = click.option(
    "--agent",
    type=click.Choice(presets.NAMES),
    metavar="NAME",
    help=f"Run this agent on the goal, unattended: {', '.join(presets.NAMES)}. Words after -- go to it.",
)


def with_preset(spec: Json, name: str) -> Json:
    """The same spec for the preset `name`. What was its container's command becomes the agent's arguments."""
    template = spec.get("template") or {}
    pod = template.get("spec") or {}
    main, *others = pod.get("containers") or [{"name": "agent"}]
    main = {"args" if field == "command" else field: value for field, value in main.items()}
    main["image"] = main.get("image") or presets.load(name).image
    return {"agent": name, **spec, "template": template | {"spec": pod | {"containers": [main, *others]}}}
