"""What is known about each agent that `spec.agent` can name. Each has one TOML file in this folder."""

import tomllib
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal

_FOLDER = Path(__file__).parent
NAMES = tuple(sorted(file.stem for file in _FOLDER.glob("*.toml")))


@dataclass(frozen=True)
class Preset:
    program: str
    """The name that it has on the PATH."""
    image: str
    """A stock image in which the program can be installed."""
    installer: Literal["npm", "pip"]
    package: str
    """What is installed if the image lacks the program: the version that the tests run."""
    command: str
    """For `sh`. It works on `$BOUNDEDRUN_BRIEF` unattended, and passes on the user's arguments, `"$@"`."""
    continues_session: bool
    """Whether `command` takes up the conversation that an earlier start left in `$BOUNDEDRUN_SESSION`."""
    stops_cleanly: bool = True
    """False for an agent that is better killed than sent SIGTERM."""
    setup: str = ""
    """Lines for `sh` that write the agent's settings."""
    gateway_settings: str = ""
    """Lines of `KEY = VALUE` with `$VARIABLES`, for `wrap` and for `{gateway_settings}` in `setup`."""
    variables: dict[str, str] = field(default_factory=dict)
    """They may refer to the pod's own as `$(NAME)`."""
    timeouts: dict[str, str] = field(default_factory=dict)
    """Variables that make it wait for a paused call. They may hold `{seconds}` or `{milliseconds}`.

    Every run gets these, with a preset or without, so only names that no other program reads belong here.
    """


@cache
def load(name: str) -> Preset:
    preset = Preset(**tomllib.loads((_FOLDER / f"{name}.toml").read_text()))
    return replace(preset, setup=preset.setup.replace("{gateway_settings}", preset.gateway_settings))


def timeout_variables(seconds: int) -> dict[str, str]:
    return {
        variable: value.format(seconds=seconds, milliseconds=seconds * 1000)
        for name in NAMES
        for variable, value in load(name).timeouts.items()
    }
