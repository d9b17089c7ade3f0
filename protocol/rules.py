"""The `[[rule]]` tables of config.toml, and the settings that they give each kind of session."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from .agents import agent_named
from .errors import Invalid, suggestion
from .globs import KeyGlob
from .limits import NAME_CHARACTERS
from .prices import OwnPrice
from .settings import DECLARED, Settings, check_lengths, parse_layer
from .table_arrays import checked_tables

_REMEMBERED = 1024
_NO_SETTINGS: Mapping[str, Any] = {}


class Traits(NamedTuple):
    """What rules match a session by. As a rule's conditions, they are patterns, and None allows any."""

    key: str | None = None
    agent: str | None = None
    project: str | None = None


class Rule(NamedTuple):
    """Settings for the sessions that meet all of its conditions."""

    # What it is called as the source of a value, such as `rule 2 (cron:*)`.
    label: str
    conditions: Traits
    # Parsed, by the setting's name.
    values: dict[str, Any]


class Layers(NamedTuple):
    """The settings that result from some sources, and by each one's name where its value came from."""

    settings: Settings
    sources: dict[str, str]

    def plus(self, values: Mapping[str, Any], source: str) -> "Layers":
        """Lay the parsed values of a more specific source on top."""
        return Layers(replace(self.settings, **values), self.sources | dict.fromkeys(values, source))

    def plus_own(self, own: Mapping[str, Any]) -> "Layers":
        """Lay a session's own settings on top."""
        return self.plus(parse_layer(own), "session") if own else self


DEFAULT_LAYERS = Layers(Settings(), dict.fromkeys(DECLARED, "default"))


class Policy:
    """The settings for every session: the daemon's, then each matching rule in turn, and then the session's own."""

    def __init__(
        self, base: Layers = DEFAULT_LAYERS, rules: Sequence[Rule] = (), prices: Sequence[OwnPrice] = ()
    ) -> None:
        self.base = base
        self.rules = tuple(rules)
        self._key_globs = [_glob(rule.conditions.key) for rule in self.rules]
        self._project_globs = [_glob(rule.conditions.project) for rule in self.rules]
        self._fragments = [glob.fragment if glob else "" for glob in self._key_globs]
        self.prices = tuple(prices)
        # An append asks several times.
        self.matching = lru_cache(_REMEMBERED)(self._matching)
        self.layers_of = lru_cache(_REMEMBERED)(self._layers_of)

    def __reduce__(self) -> tuple[type["Policy"], tuple[Layers, tuple[Rule, ...], tuple[OwnPrice, ...]]]:
        """It goes to a worker process without its caches."""
        return Policy, (self.base, self.rules, self.prices)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Policy) and self.__reduce__() == other.__reduce__()

    @property
    def settings(self) -> Settings:
        """The daemon's settings, which are also those of a session that no rule matches."""
        return self.base.settings

    def settings_for(self, traits: Traits, own: Mapping[str, Any] = _NO_SETTINGS) -> Settings:
        settings = self.layers_of(self.matching(traits)).settings
        return settings.overridden(own) if own else settings

    def layers_for(self, traits: Traits, own: Mapping[str, Any] = _NO_SETTINGS) -> Layers:
        return self.layers_of(self.matching(traits)).plus_own(own)

    def may_set(self, name: str) -> bool:
        """Whether a setting has a value for any session, leaving their own settings aside."""
        values = [getattr(self.base.settings, name), *(rule.values.get(name) for rule in self.rules)]
        return any(value is not None for value in values)

    def applies(self, position: int, traits: Traits) -> bool:
        """Whether the rule at that position matches."""
        conditions = self.rules[position].conditions
        key_glob = self._key_globs[position]
        project_glob = self._project_globs[position]
        project = traits.project
        if project and conditions.project and not os.path.isabs(conditions.project):
            project = os.path.basename(project)
        return (
            conditions.agent in (None, traits.agent)
            and (key_glob is None or key_glob.matches(traits.key))
            and (project_glob is None or (project is not None and project_glob.matches(project)))
        )

    def _matching(self, traits: Traits) -> tuple[int, ...]:
        """The positions of the rules that apply."""
        text = traits.key or ""
        likely = [position for position, fragment in enumerate(self._fragments) if fragment in text]
        return tuple(position for position in likely if self.applies(position, traits))

    def _layers_of(self, positions: tuple[int, ...]) -> Layers:
        """The settings under the rules at those positions."""
        layers = self.base
        for position in positions:
            rule = self.rules[position]
            layers = layers.plus(rule.values, rule.label)
        return layers


def _glob(pattern: str | None) -> KeyGlob | None:
    return None if pattern is None else KeyGlob(pattern)


def parse_rules(tables: Any, file: str) -> list[Rule]:
    """Parse what config.toml has under `rule`. Errors begin with `file`."""
    rule_tables = checked_tables(tables, "rule", file)
    return [_parse_rule(number, table, f"{file}: rule {number}") for number, table in enumerate(rule_tables, 1)]


def _parse_rule(number: int, table: dict[str, Any], place: str) -> Rule:
    def label(name: str) -> str:
        return f"{place}: {name}"

    given = {name: value for name, value in table.items() if name not in Traits._fields}
    for name in given:
        _check_is_for_rules(name, label)
    check_lengths(given, label)
    key = _condition(table, "key", label)
    agent = _condition(table, "agent", label)
    project = _condition(table, "project", label)
    if not (key or agent or project):
        needed = 'a key, such as "cron:*", an agent or a project'
        raise Invalid(f"{place}: needs {needed}; what is for all goes above the rules")
    if known_agent := agent and agent_named(agent):
        agent = known_agent.name
    described = ", ".join(filter(None, [key, agent and f"agent {agent}", project and f"project {project}"]))
    conditions = Traits(key, agent, project and _project_pattern(project, label("project")))
    return Rule(f"rule {number} ({described})", conditions, parse_layer(given, label))


def _project_pattern(text: str, label: str) -> str:
    """A name, or a path in the form that sessions have their projects in."""
    path = os.path.expanduser(text)
    if os.path.isabs(path) and "\0" not in path:
        return os.path.realpath(path)
    if os.sep in path or path in (os.curdir, os.pardir):
        raise Invalid(f'{label}: expected a name, or a path that begins with / or ~, such as "~/work/*", not {text!r}')
    return path


def _check_is_for_rules(name: str, label: Callable[[str], str]) -> None:
    if name not in DECLARED:
        raise Invalid(f"{label(name[:80])}: no such setting{suggestion(name, [*Traits._fields, *DECLARED])}")
    if DECLARED[name].scope == "daemon":
        raise Invalid(f"{label(name)}: is for the whole daemon; put it above the first [[rule]]")


def _condition(table: dict[str, Any], name: str, label: Callable[[str], str]) -> str | None:
    value = table.get(name)
    if value is not None and not (isinstance(value, str) and 0 < len(value) <= NAME_CHARACTERS):
        raise Invalid(f"{label(name)}: expected text of 1 to {NAME_CHARACTERS:,} characters, not {str(value)[:60]!r}")
    return value
