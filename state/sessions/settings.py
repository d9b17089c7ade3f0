"""A session's own settings."""

from collections.abc import Mapping
from typing import Any

from ...protocol.settings import DECLARED, parse_layer
from ..log.events import Configured
from .change import Change


def configure(change: Change, given: Mapping[str, Any]) -> None:
    """Null unsets a setting, and one of two alternatives unsets the other. No change writes nothing."""
    if not given:
        return
    wanted = {name: value for name, value in given.items() if value is not None}
    parsed = parse_layer(wanted)
    kept = {name: value for name, value in change.session.settings.items() if name not in given and name not in parsed}
    settings = kept | {name: DECLARED[name].serialize(parsed[name]) for name in wanted}
    if settings != change.session.settings:
        change.record(Configured(settings))
