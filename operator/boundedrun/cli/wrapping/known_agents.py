"""What an agent needs, beyond the usual variables, to use the gateway and not its user's own login."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from string import Template

from boundedrun import presets
from boundedrun.cli.errors import Failure

_CLAUDES_OTHER_WAYS = (
    "ANTHROPIC_API_KEY",
    *(f"CLAUDE_CODE_USE_{cloud}" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY")),
)
_GEMINIS_KEY = "gemini-api-key"


def check(program: str, env: Mapping[str, str]) -> None:
    """Gemini CLI's way of signing in is set in its files alone, and only a key goes to the gateway."""
    if PurePath(program).name != "gemini":
        return
    for folder in (Path.cwd(), Path(env.get("GEMINI_CLI_HOME") or Path.home())):
        file = folder / ".gemini/settings.json"
        with suppress(OSError):  # The file may have comments, so it is not read as JSON.
            for way in re.findall(r'"selectedType"\s*:\s*"([^"]*)"', file.read_text(errors="replace")):
                if way != _GEMINIS_KEY:
                    raise Failure(
                        f"{file} has Gemini CLI sign in by {way}, which goes round the budget. "
                        f"Set selectedType to {_GEMINIS_KEY}, or add -e GEMINI_CLI_HOME=FOLDER."
                    )


def connect(argv: list[str], env: dict[str, str]) -> tuple[list[str], dict[str, str]]:
    """The command and its environment, adjusted if the program is one that needs it."""
    program, *arguments = argv
    match PurePath(program).name:
        case "claude":
            # On a terminal it asks before it uses an API key, and the answer that it recommends is no.
            env = (
                env
                | dict.fromkeys(_CLAUDES_OTHER_WAYS, "")
                | {"ANTHROPIC_AUTH_TOKEN": env["BOUNDEDRUN_TOKEN"]}
            )
            return [program, "--settings", _claude_settings(env), *arguments], env
        case "codex":
            return [program, *_codex_settings(env), *arguments], env
        case "gemini":
            return argv, {"GEMINI_DEFAULT_AUTH_TYPE": _GEMINIS_KEY} | env
    return argv, env


def _claude_settings(env: dict[str, str]) -> str:
    """The variables in the user's settings win over the environment, and this file wins over those."""
    names = [name for name in env if name.startswith("ANTHROPIC_") or name in _CLAUDES_OTHER_WAYS]
    file = Path(env["BOUNDEDRUN_BRIEF"]).with_name("claude.json")  # That folder is private, and is removed.
    file.write_text(json.dumps({"env": {name: env[name] for name in names}}))
    return str(file)


def _codex_settings(env: dict[str, str]) -> list[str]:
    """These options win over its config file, and leave that alone. One that lacks a variable is left out."""
    escaped = {name: json.dumps(value)[1:-1] for name, value in env.items() if value}
    options = []
    for line in presets.load("codex").gateway_settings.splitlines():
        with suppress(KeyError):
            options += ["-c", Template(line.replace(" = ", "=", 1)).substitute(escaped)]
    return options
