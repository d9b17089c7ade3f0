"""Trying settings out on a forecast, without putting them in force."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from ...protocol.errors import Invalid
from ...protocol.rules import Layers, Policy, Rule
from ...protocol.settings import DECLARED, check_lengths, parse_layer
from .outlook import Outlook
from .steps import STEP_SETTINGS, Shift, Step

SOURCE = "on trial"


class Trial:
    """Some settings as if they were in config.toml: at its top, or, with a key or an agent, in a last rule."""

    def __init__(self, policy: Policy, given: Mapping[str, Any], key: str | None, agent: str | None) -> None:
        check_lengths(given)
        values = parse_layer(given)
        for name in values:
            if name not in STEP_SETTINGS:
                raise Invalid(f"{name}: it moves no step; try {', '.join(STEP_SETTINGS)}")
        has_rule = key is not None or agent is not None
        in_rule = {name: value for name, value in values.items() if has_rule and DECLARED[name].scope != "daemon"}
        at_top = {name: value for name, value in values.items() if name not in in_rule}
        self._last = len(policy.rules)
        last_rule = Rule(SOURCE, key, agent, in_rule)
        self._policy = Policy(policy.base.plus(at_top, SOURCE), [*policy.rules, last_rule])

    @property
    def base(self) -> Layers:
        return self._policy.base

    def layers_of(self, outlook: Outlook, rules: tuple[int, ...]) -> Layers:
        """The settings of a session that those of the real rules match."""
        if self._policy.applies(self._last, outlook.key, outlook.agent):
            rules = (*rules, self._last)
        return self._policy.layers_of(rules)


def differences(real: Iterable[Step], tried: Iterable[Step], now: int) -> Iterator[Step]:
    """The steps that a trial moves, adds or takes away. One that is overdue either way comes at once either way."""
    unmatched = {(step.session_id, step.rank): step for step in real}
    for step in tried:
        before = unmatched.pop((step.session_id, step.rank), None)
        if before is None:
            yield replace(step, shift=Shift(None, step.at))
        elif max(before.at, now) != max(step.at, now):
            yield replace(step, at=min(before.at, step.at), shift=Shift(before.at, step.at))
    for step in unmatched.values():
        yield replace(step, shift=Shift(step.at, None))
