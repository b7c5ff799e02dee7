"""`python -m benchmarks [--quick] [SECTION...]`"""

import importlib
import json
import os
import platform
import re
import resource
import time
from datetime import date
from pathlib import Path

import click

from benchmarks import ROOT

SECTIONS = (
    "cpu",
    "translation",
    "clouds",
    "conversation",
    "latency",
    "gathering",
    "streams",
    "inputs",
    "soak",
    "neighbours",
    "overshoot",
    "dollars",
    "writes",
    "burst",
    "runs",
    "external",
    "active",
    "finished",
    "waiting",
    "batches",
    "long_batches",
    "cli",
    "recording",
    "history",
    "console",
)
RESULTS = ROOT / "benchmarks" / "results"
TABLES = ROOT / "benchmarks" / "README.md"
SPEED_PAGE = ROOT / "docs" / "reference" / "performance.md"


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(SECTIONS))
@click.option("--quick", is_flag=True, help="Smaller and fewer rounds. The docs are left alone.")
@click.option("--redraw", is_flag=True, help="Measure nothing: write the docs from the saved results.")
def main(sections: tuple[str, ...], quick: bool, redraw: bool) -> None:
    """Measures these sections, or all. Tables go to benchmarks/README.md, and headlines to the speed page."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # an open stream takes two
    folder = RESULTS / "quick" if quick else RESULTS
    folder.mkdir(parents=True, exist_ok=True)
    for name in sections or SECTIONS:
        section, saved = importlib.import_module(f"benchmarks.sections.{name}"), folder / f"{name}.json"
        if not redraw:
            click.echo(f"\n## {name}\n")
            saved.write_text(json.dumps(_measured(section, quick), indent=2))
        result = json.loads(saved.read_text())
        figures = result["figures"]
        texts = {TABLES: section.report(figures)}
        if hasattr(section, "headline"):
            texts[SPEED_PAGE] = section.headline(figures)
        click.echo("\n\n".join([*texts.values(), f"({result['seconds']} s)"]))
        if not quick:
            for page, text in texts.items():
                _publish(page, name, f"{text}\n\n{result['machine']}")
            if hasattr(section, "draw"):
                section.draw(figures, SPEED_PAGE.with_suffix(".svg"))


def _measured(section, quick: bool) -> dict:
    began = time.monotonic()
    figures = section.measure(quick)
    return {"machine": _machine(), "seconds": round(time.monotonic() - began), "figures": figures}


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"Measured on {date.today()}, on {len(os.sched_getaffinity(0))} cores "
        f"({model[1] if model else platform.machine()}) with Python {platform.python_version()}."
    )


def _publish(page: Path, name: str, text: str) -> None:
    opening, closing = f"<!-- {name} -->\n", f"<!-- /{name} -->"
    before, rest = page.read_text().split(opening)
    _, after = rest.split(closing)
    page.write_text(f"{before}{opening}{text}\n{closing}{after}")


main()
