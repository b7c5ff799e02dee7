"""The flag for `spec.pause`."""

import click

from boundedrun.api import units


def duration(text: str) -> str:
    """As the spec takes it. A bare 0 needs no unit."""
    return units.show_duration(0 if text == "0" else units.parse_duration(text))


pause_option = click.option(
    "--pause",
    type=duration,
    metavar="DURATION",
    help="How long an exhausted agent waits for an extension. Default: 1h. 0 stops it at once.",
)
