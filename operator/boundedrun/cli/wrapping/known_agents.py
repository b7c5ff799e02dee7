"""What an agent needs, beyond the usual variables, to use the gateway and not its user's own login."""

import json
from pathlib import PurePath


def connect(argv: list[str], env: dict[str, str]) -> tuple[list[str], dict[str, str]]:
    """The command and its environment, adjusted if the program is one that needs it."""
    program, *arguments = argv
    match PurePath(program).name:
        case "claude":
            # On a terminal it asks before it uses an API key, and the answer that it recommends is no.
            others = {name: value for name, value in env.items() if name != "ANTHROPIC_API_KEY"}
            return argv, others | {"ANTHROPIC_AUTH_TOKEN": env["BOUNDEDRUN_TOKEN"]}
        case "codex":
            return [program, *_codex_settings(env), *arguments], env
        case "gemini":
            return argv, {"GEMINI_DEFAULT_AUTH_TYPE": "gemini-api-key"} | env
    return argv, env


def _codex_settings(env: dict[str, str]) -> list[str]:
    """Codex does not follow OPENAI_BASE_URL. These options win over its config file, and leave that alone."""
    window = env.get("BOUNDEDRUN_MAX_INPUT_TOKENS", "")
    settings = {
        "model": env.get("BOUNDEDRUN_MODEL"),
        "model_context_window": int(window) if window.isdecimal() else None,
        "model_provider": "boundedrun",
        "model_providers.boundedrun.name": "boundedrun",
        "model_providers.boundedrun.base_url": env["OPENAI_BASE_URL"],
        "model_providers.boundedrun.env_key": "BOUNDEDRUN_TOKEN",
    }
    return [word for key, value in settings.items() if value for word in ("-c", f"{key}={json.dumps(value)}")]
