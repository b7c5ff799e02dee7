"""Each way in which an installer points an environment at the user's folder."""

import pytest

from boundedrun.cli.batches import copy_folder, editables


def install(prefix, name, text):
    (packages := prefix / "lib/python3.12/site-packages").mkdir(parents=True, exist_ok=True)
    (packages / name).write_text(text)


@pytest.mark.parametrize(
    ("file", "text", "root"),
    [
        ("mine.pth", "import sys\n# a note\n/elsewhere\nSOURCE/src\n", "src"),
        ("_mine.pth", "SOURCE", "."),
        ("__editable___mine_1_finder.py", "MAPPING: dict[str, str] = {'mine': 'SOURCE/lib/mine'}", "lib"),
        ("_editable_impl_mine.py", "F.map_module('mine', 'SOURCE/lib/mine/__init__.py')", "lib"),
    ],
)
def test_an_item_imports_its_own_copy(tmp_path, file, text, root):
    source, outside = tmp_path / "project", tmp_path / "environment"
    for prefix in (source / ".venv", outside):
        install(prefix, file, text.replace("SOURCE", str(source)))
    wanted = {"PYTHONPATH": f"$(BOUNDEDRUN_WORKSPACE)/{root}"}

    assert editables.variables(source, [source / ".venv"], {"PATH": ""}) == wanted | {"UV_NO_SYNC": "1"}
    assert editables.variables(source, [], {"PATH": f"{outside}/bin"}) == wanted
    assert editables.variables(tmp_path / "other", [], {"PATH": f"{outside}/bin"}) == {}


def test_an_npm_workspaces_packages_lead_to_the_copy_and_the_rest_stay_shared(tmp_path):
    source, target = tmp_path / "project", tmp_path / "copy"
    for folder in (
        "packages/ours",
        "node_modules/@team/theirs",
        "node_modules/left-pad",
        "plain/node_modules/a",
    ):
        (source / folder).mkdir(parents=True)
    (source / "node_modules/@team/ours").symlink_to("../../packages/ours")
    target.mkdir()

    for _ in range(2):  # A start that was stopped in the middle of its copy makes it again.
        copy_folder.copy(source, target)

    assert (target / "node_modules/@team/ours").resolve() == target / "packages/ours"
    for shared in ("node_modules/@team/theirs", "node_modules/left-pad", "plain/node_modules/a"):
        assert (target / shared).resolve() == source / shared


def test_a_package_in_a_folder_that_is_not_copied_is_still_found(tmp_path):
    source, target = tmp_path / "project", tmp_path / "copy"
    for folder in (source / "target/pkg", source / "node_modules", target):
        folder.mkdir(parents=True)
    (source / "target/CACHEDIR.TAG").touch()
    (source / "node_modules/wasm").symlink_to("../target/pkg")

    copy_folder.copy(source, target)

    assert (target / "node_modules/wasm").resolve() == source / "target/pkg"
