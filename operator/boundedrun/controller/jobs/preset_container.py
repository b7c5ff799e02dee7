"""Turns a container that names only an image into one that runs the agent of `spec.agent`."""

from boundedrun import presets
from boundedrun.api.fields import Json
from boundedrun.api.run import BoundedRun
from boundedrun.core.handoff.briefing import WORKSPACE_PATH
from boundedrun.kube.errors import ApiError

_INSTALL = {
    "npm": 'npm install --global --loglevel error --cache "$tools/cache" --prefix "$tools" {package}',
    "pip": 'python3 -m venv "$tools"\n  "$tools/bin/pip" install --quiet --no-cache-dir {package}',
}
_INSTALL_IF_MISSING = """\
if ! command -v {program} >/dev/null; then
  echo "The image has no {program}, so {package} is being installed." >&2
  tools="$(mktemp -d)"
  {install}
  PATH="$PATH:$tools/bin"
fi
"""
# A user that the image does not know has / for a home, and these agents write in their home.
# A new volume belongs to root, and git refuses to work in a folder that is another user's.
_PREPARE = """\
[ -w "$HOME" ] || export HOME="$(mktemp -d)"
[ -O "$BOUNDEDRUN_WORKSPACE" ] ||
  export GIT_CONFIG_PARAMETERS="'safe.directory=$BOUNDEDRUN_WORKSPACE' $GIT_CONFIG_PARAMETERS"
mkdir -p "$BOUNDEDRUN_SESSION"
echo '*' >"$BOUNDEDRUN_SESSION/.gitignore"
"""


def fill_in(container: Json, run: BoundedRun) -> None:
    """The container's own `command`, `workingDir` and variables win. Its `args` go to the agent."""
    if run.spec.agent is None:
        return
    preset, own_command = presets.load(run.spec.agent), container.get("command") or []
    if not (own_command or run.spec.goal.strip()):
        raise ApiError(422, "spec.agent needs spec.goal, which is the agent's prompt")
    if not run.spec.roles:
        raise ApiError(422, "spec.agent needs a role in spec.roles, which is the agent's model")
    script = _PREPARE + preset.setup + ('exec "$@"' if own_command else _launch(preset))
    container["command"] = ["sh", "-ec", script, run.spec.agent, *own_command]
    container["workingDir"] = container.get("workingDir") or WORKSPACE_PATH
    # Runs may share a volume, and an agent continues whichever session in its folder is the latest.
    ours = {"BOUNDEDRUN_SESSION": f"{WORKSPACE_PATH}/.boundedrun/{run.metadata.uid}", **preset.variables}
    own = container.get("env") or []
    taken = {variable.get("name") for variable in own}
    container["env"] = [
        {"name": name, "value": value} for name, value in ours.items() if name not in taken
    ] + own


def _launch(preset: presets.Preset) -> str:
    install = _INSTALL[preset.installer].format(package=preset.package)
    ensure = _INSTALL_IF_MISSING.format(program=preset.program, package=preset.package, install=install)
    if preset.stops_cleanly:
        return f"{ensure}exec {preset.command}"
    # SIGTERM reaches only the shell, and when the shell exits, the rest of the container is killed.
    return f"{ensure}trap 'exit 143' TERM\n{preset.command} &\nwait $!"
