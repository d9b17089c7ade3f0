"""Trying settings out on a forecast, without putting them in force."""

from collections.abc import Mapping
from typing import Any

from ...protocol.errors import Invalid
from ...protocol.rules import Layers, Policy, Rule, Traits
from ...protocol.settings import DECLARED, check_lengths, parse_layer
from .outlook import Outlook
from .steps import STEP_SETTINGS, SettingsSource, Shift, Step

_SOURCE = "on trial"


def on_trial(policy: Policy, given: Mapping[str, Any], key: str | None, agent: str | None) -> SettingsSource:
    """The policy as if config.toml had these settings: at its top, or, with a key or an agent, in a last rule."""
    check_lengths(given)
    values = parse_layer(given)
    for name in values:
        if name not in STEP_SETTINGS:
            raise Invalid(f"{name}: it moves no step; try {', '.join(STEP_SETTINGS)}")
    has_rule = key is not None or agent is not None
    in_rule = {name: value for name, value in values.items() if has_rule and DECLARED[name].scope != "daemon"}
    at_top = {name: value for name, value in values.items() if name not in in_rule}
    tried = Policy(policy.base.plus(at_top, _SOURCE), [*policy.rules, Rule(_SOURCE, Traits(key, agent), in_rule)])
    last = len(policy.rules)

    def layers_of(session: Outlook) -> Layers:
        is_matched = has_rule and tried.applies(last, session.traits)
        return tried.layers_of((*session.rules, last) if is_matched else session.rules)

    return SettingsSource(tried.base, layers_of)


def differences(real: list[Step], tried: list[Step], now: int) -> list[Step]:
    """The steps of one session that a trial moves, adds or takes away. One that is overdue either way does not move."""
    unmatched = {step.rank: step for step in real}
    differing: list[Step] = []
    for step in tried:
        before = unmatched.pop(step.rank, None)
        if before is None:
            differing.append(_shifted(step, step.at, Shift(None, step.at)))
        elif before.at != step.at and max(before.at, step.at) > now:
            differing.append(_shifted(step, min(before.at, step.at), Shift(before.at, step.at)))
    for step in unmatched.values():
        differing.append(_shifted(step, step.at, Shift(step.at, None)))
    return differing


def _shifted(step: Step, earlier_time: int, shift: Shift) -> Step:
    return Step(earlier_time, step.session_id, step.rank, step.layers, shift)
