"""What an agent is told of the model behind a role."""

import re

from boundedrun.api.run_spec import RunSpec
from boundedrun.api.start import ModelCard
from boundedrun.fleet.live_ladders import LiveLadder
from boundedrun.fleet.role_names import role_for, usual_name
from boundedrun.fleet.rungs import LiveRung
from boundedrun.providers.backends.targets import Target
from boundedrun.providers.bounds import model_limits
from boundedrun.providers.pricing.table import makers_entry

_PLAIN_TEXT = re.compile(r"[A-Za-z0-9][-A-Za-z0-9_.:]*")
"""Kubernetes, shells and agents' config files all leave such a name as it is."""


def top_target(ladder: LiveLadder, role: str) -> Target | None:
    """A role is described by its top rung even while that rests, since conversations return to it."""
    return next((rung.target for rung in ladder.roles.get(role, ()) if isinstance(rung, LiveRung)), None)


def card_of(ladder: LiveLadder, run: RunSpec, role: str) -> ModelCard:
    target = top_target(ladder, role)
    if target is None:
        return ModelCard(role=role, name=role)
    rung = target.rung
    name = usual_name(rung.base_model or rung.model)
    is_usable = _PLAIN_TEXT.fullmatch(name) and role_for(name, run, None, ladder.rung_names) == role
    entry = makers_entry(name)
    own_window = entry.context_window if entry else None
    window = target.context_window or own_window
    own_input = model_limits.input_limit(name, own_window) if own_window else None
    longest_input = window
    if window and own_window and own_input and window <= own_window:
        longest_input = min(window, own_input)
    return ModelCard(
        role=role,
        name=name if is_usable else role,
        max_input_tokens=longest_input,
        max_output_tokens=rung.max_output_tokens or model_limits.output_limit(name),
        tools=rung.tools is not False,
        images=rung.images is not False,
    )
