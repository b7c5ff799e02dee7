"""The package works away from its checkout."""

import ast
import os
import subprocess
import sys

import pytest

from support.paths import ROOT


def test_the_source_root_does_not_hide_the_standard_librarys_operator():
    assert not (ROOT / "operator/__init__.py").exists()


def test_the_agent_client_needs_only_httpx():
    nodes = list(ast.walk(ast.parse((ROOT / "operator/boundedrun/agent.py").read_text())))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]

    assert {name.partition(".")[0] for name in names} - sys.stdlib_module_names == {"httpx"}


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_the_demo_runs_once_installed(tmp_path, source):
    def run(*command):
        env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    uv, package = [sys.executable, "-m", "uv"], f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(*uv, "build", "--wheel", "--out-dir", tmp_path, ROOT)
        [package] = tmp_path.glob("*.whl")
    run(*uv, "venv", "--python", sys.executable, "venv")
    run(*uv, "pip", "install", "--python", "venv", "--constraint", ROOT / "requirements/dev.txt", package)

    output = run(tmp_path / "venv/bin/boundedrun", "demo")

    first, second = output.split("$ kubectl patch")
    assert "chapter 2: summarised by big" in first and "chapter 3: summarised by small" in first
    assert "SteppedDown" in first and "TokensExhausted" in first
    assert "is paused until" in first and "chapter 8:" not in first
    assert "chapter 8: summarised" in second and "Succeeded" in second and "billed: 8 calls" in second
