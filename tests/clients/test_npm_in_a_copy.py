"""The real npm, in a local item's copy of a project, must leave the user's own packages alone."""

import json
import subprocess

import pytest

from boundedrun.cli.batches import copy_folder

pytestmark = pytest.mark.clients


def write_package(folder, **fields):
    folder.mkdir(parents=True)
    (folder / "package.json").write_text(json.dumps({"version": "1.0.0"} | fields))
    (folder / "index.js").write_text(f"// {fields}")
    return folder


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("is_workspace", [False, True])
def test_npm_in_a_copy_changes_only_the_copy(clients, tmp_path, is_workspace):
    env = clients.variables() | {"HOME": str(tmp_path), "npm_config_update_notifier": "false"}

    def npm(folder, *arguments):
        subprocess.run(["npm", "--no-audit", *arguments], cwd=folder, env=env, check=True)

    for version in ("1.0.0", "2.0.0"):
        made = write_package(tmp_path / version, name="@vendor/lib", version=version, bin="index.js")
        npm(tmp_path, "pack", made)
    source = write_package(tmp_path / "project", name="project", workspaces=["ours"] * is_workspace)
    write_package(source / "ours", name="ours")
    npm(source, "install", "../vendor-lib-1.0.0.tgz")
    before = contents(source)

    commands = [["install"], ["ci"], ["install", "../vendor-lib-2.0.0.tgz"], ["uninstall", "@vendor/lib"]]
    for number, command in enumerate(commands):
        (target := tmp_path / f"copy-{number}").mkdir()
        copy_folder.copy(source, target)
        npm(target, *command)
        assert contents(source) == before, command
        assert (target / "node_modules/@vendor/lib/index.js").exists() == (command[0] != "uninstall")
