"""The settings that a session has, and changing its own, which override the daemon's and the rules'."""

from collections.abc import Mapping
from typing import Any

from ...protocol.rules import Layers, Policy
from ...protocol.settings import DECLARED, Settings, parse_layer
from ..log.events import Configured
from .change import Change
from .session import Session


def settings_of(session: Session, policy: Policy) -> Settings:
    return policy.settings_for(session.traits, session.settings)


def layers_of(session: Session, policy: Policy) -> Layers:
    """A session's settings, with the source of each."""
    return policy.layers_for(session.traits, session.settings)


def specific_value(session: Session, policy: Policy, name: str) -> Any:
    """A setting's value if the session or a rule gives it one, and None if it only has the daemon's."""
    layers = layers_of(session, policy)
    return None if layers.sources[name] == policy.base.sources[name] else getattr(layers.settings, name)


def configure(change: Change, given: Mapping[str, Any]) -> None:
    """Change some of the session's own settings. If that makes no difference, nothing is written.

    None unsets a setting, and setting one of two alternatives unsets the other.
    """
    if not given:
        return
    current = change.session.settings
    to_set = {name: value for name, value in given.items() if value is not None}
    # This also has the alternatives that are unset.
    parsed = parse_layer(to_set)
    untouched = {name: value for name, value in current.items() if name not in given and name not in parsed}
    settings = untouched | {name: DECLARED[name].serialize(parsed[name]) for name in to_set}
    if settings != current:
        change.record(Configured(settings))
