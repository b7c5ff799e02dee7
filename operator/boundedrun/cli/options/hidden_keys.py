"""The user's environment, less every way round the budget that is known to live in one."""

import re
from collections.abc import Collection, Mapping

from boundedrun.cli.errors import Misuse
from boundedrun.cli.files.ladder_draft import VENDORS

PROVIDERS_KEYS = frozenset(
    {
        *(vendor.variable for vendor in VENDORS.values() if vendor.variable),
        *("ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "CODEX_API_KEY"),
        *("OPENAI_ADMIN_KEY", "AZURE_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
    }
)
_MAY_BE_A_KEY = re.compile(
    r".*_API_?KEY|HF_TOKEN|GOOGLE_APPLICATION_CREDENTIALS|AZURE_CLIENT_SECRET"
    r"|AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN)",
    re.IGNORECASE,
)
"""These may pay for a model, or for something else that the command needs. `--env` passes one on."""
_GOES_ELSEWHERE = re.compile(
    r"CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY)|GOOGLE_GENAI_USE_(VERTEXAI|GCA)|AIDER_OPENAI_API_BASE"
)
"""With one of these an agent calls another address than the gateway's."""
_SHORTEST_KEY = 12
"""A local server's key is often a word such as `ollama`, which other variables may hold by chance."""


def without_keys(environ: Mapping[str, str], ladders_keys: Collection[str]) -> dict[str, str]:
    """`ladders_keys` names the variables that a local ladder takes its keys from."""
    names = {name for name in environ if name in PROVIDERS_KEYS or name in ladders_keys}
    names |= set(filter(_MAY_BE_A_KEY.fullmatch, environ))
    keys = _values(environ, names)
    return {
        name: value
        for name, value in environ.items()
        if not (name in names or _GOES_ELSEWHERE.fullmatch(name) or any(key in value for key in keys))
    }


def refuse_keys(asked: Mapping[str, str], environ: Mapping[str, str], names: Collection[str]) -> None:
    """Fails if `--env` would pass on what one of the variables in `names` holds."""
    keys, whole = _values(environ, names), {environ.get(name) for name in names} - {""}
    for name, value in asked.items():
        if value in whole or any(key in value for key in keys):
            raise Misuse(f"--env {name} would give the agent a provider's key, and a way round its budget.")


def _values(environ: Mapping[str, str], names: Collection[str]) -> set[str]:
    """A variable that names a file holds no secret itself."""
    values = (environ.get(name, "") for name in names)
    return {value for value in values if len(value) >= _SHORTEST_KEY and not value.startswith("/")}
