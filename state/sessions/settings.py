"""Changing a session's own settings, which override the daemon's."""

from collections.abc import Mapping
from typing import Any

from ...protocol.settings import DECLARED, parse_layer
from ..log.events import Configured
from .change import Change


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
