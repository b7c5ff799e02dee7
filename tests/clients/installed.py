"""The real programs that install.sh put in place."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from support.paths import CACHE

ROOT = CACHE / "boundedrun-clients"
_PARTS = ("programs", "agents", "libraries", "frameworks", "models", "llama", "gguf")


@dataclass(frozen=True)
class Clients:
    claude: Path = ROOT / "agents/bin/claude"
    python: Path = ROOT / "libraries/bin/python3"  # has the official SDKs, Pydantic AI and LangChain
    ollama: Path = ROOT / "programs/bin/ollama"
    llama_server: Path = ROOT / "llama/bin/llama-server"
    models: Path = ROOT / "models"  # Ollama's
    gguf: Path = ROOT / "gguf/smol.gguf"  # the same model, for llama.cpp

    def variables(self, package=""):
        """With these, the examples find their programs. `package` names one of the frameworks."""
        folders = [f"frameworks/{package}" if package else "libraries", "agents", "programs"]
        return {
            "PATH": ":".join([*(f"{ROOT}/{folder}/bin" for folder in folders), "/usr/bin", "/bin"]),
            "NODE_PATH": f"{ROOT}/agents/lib/node_modules",
            # As it starts, opencode asks npm for a library that only plugins use.
            "npm_config_offline": "true",
        }


def find():
    if not all((ROOT / f"{part}.pins").exists() for part in _PARTS):
        pytest.fail(f"The real clients are not in {ROOT}. Run tests/clients/install.sh", pytrace=False)
    return Clients()
