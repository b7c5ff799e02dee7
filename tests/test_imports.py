"""What the package imports: only what it declares, in no cycle, and no more than each process needs."""

import re
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions

import grimp
import pytest

from support.paths import ROOT


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph(
        "boundedrun", include_external_packages=True, exclude_type_checking_imports=True, cache_dir=None
    )


def test_no_module_is_in_an_import_cycle(graph):
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)  # CycleError names a cycle


def test_the_dependencies_are_exactly_what_is_imported(graph):
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    # A backport of the standard library is imported by the library that needs it.
    declared = {re.match(r"[\w-]+", line)[0] for line in requirements if not line.startswith("backports.")}
    libraries = {name.partition(".")[0] for name in graph.modules} - sys.stdlib_module_names - {"boundedrun"}
    installed = packages_distributions()
    providers = {name: {each.lower().replace("_", "-") for each in installed[name]} for name in libraries}

    assert [name for name in libraries if not providers[name] & declared] == []
    assert declared - set().union(*providers.values()) == set()


@pytest.mark.parametrize(
    ("module", "unneeded"),
    [
        ("gateway.__main__", "kopf botocore google.auth azure"),
        ("cli.commands.status", "aiohttp asyncio kubernetes boundedrun.api.ladder"),
        ("cli.commands.list", "asyncio pydantic"),
        ("cli.commands.calls", "pydantic rich"),
    ],
)
def test_a_process_does_not_load_a_slow_library_that_it_does_not_need(module, unneeded):
    code = f"import sys, boundedrun.{module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout

    assert not set(unneeded.split()) & set(loaded.split())
