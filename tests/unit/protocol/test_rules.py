"""The `[[rule]]` tables of config.toml."""

from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessiond.protocol import config
from sessiond.protocol.errors import Invalid
from sessiond.protocol.limits import RULES
from sessiond.protocol.rules import Policy, Rule, Traits

HOUR = 3_600_000_000


@pytest.fixture
def load(tmp_path):
    def policy_of(text, **environ):
        (tmp_path / "config.toml").write_text(text, encoding="utf-8")
        return config.load(tmp_path / "config.toml", environ)

    return policy_of


def test_rules_come_after_the_environment_and_before_a_sessions_own(load):
    text = """
        idle_after = "1h"
        keep_turns = 3
        [[rule]]
        key = "tg:*"
        idle_after = "3h"
        archive_after = "3h"
        context_window = 3000
        [[rule]]
        key = "*:dm:*"
        archive_after = "never"
        keep_messages = 4
    """
    policy = load(text, SESSIOND_IDLE_AFTER="2h")
    settings, sources = policy.layers_for(Traits("tg:dm:ann"), {"context_window": 5000})
    assert (settings.idle_after, sources["idle_after"]) == (3 * HOUR, "rule 1 (tg:*)")
    assert (settings.archive_after, sources["archive_after"]) == (None, "rule 2 (*:dm:*)")
    assert (settings.context_window, sources["context_window"]) == (5000, "session")
    assert (settings.keep_messages, settings.keep_turns) == (4, None)
    assert policy.settings_for(Traits("web:1")).idle_after == 2 * HOUR


def test_a_rule_with_a_key_and_an_agent_needs_both_and_an_agent_goes_by_any_of_its_names(load):
    policy = load('[[rule]]\nagent = "Claude Code"\n[[rule]]\nkey = "*"\nagent = "pi"\n[[rule]]\nkey = "*"')
    assert [rule.label for rule in policy.rules] == ["rule 1 (agent claude)", "rule 2 (*, agent pi)", "rule 3 (*)"]
    assert policy.matching(Traits(None, "claude")) == (0,)
    assert policy.matching(Traits(None, "pi")) == ()
    assert policy.matching(Traits("k", "pi")) == (1, 2)


@given(st.text("ab:*?[]!-\n", min_size=1, max_size=7), st.text("ab:[]!\n", min_size=1, max_size=7))
def test_a_rule_matches_as_the_standard_library_does(glob, key):
    policy = Policy(rules=[Rule("rule", Traits(glob), {})])
    assert bool(policy.matching(Traits(key, None))) == fnmatchcase(key, glob)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('[rule]\nkey = "a"', r"begin each rule with \[\[rule\]\], in two pairs"),
        ('[[rules]]\nkey = "a"', "with no s"),
        ('rule = ["a"]', "begin each rule"),
        ('[[rule]]\nidle_after = "1h"', "rule 1: needs a key"),
        ('[[rule]]\nkey = ""', "rule 1: key: expected text"),
        ("[[rule]]\nkey = 7", "rule 1: key: expected text"),
        ('[[rule]]\nkeys = "a"', 'rule 1: keys: no such setting; did you mean "key"'),
        ('[[rule]]\nkey = "a"\n[[rule]]\nkey = "b"\nidle_after = "soon"', "rule 2: idle_after: expected a duration"),
        ('[[rule]]\nkey = "a"\ndelete_after = "6M"', "ambiguous"),
        ('[[rule]]\nkey = "a"\ndisk_budget = "1GB"', r"put it above the first \[\[rule\]\]"),
        ('[[rule]]\nkey = "a"\nkeep_turns = 1\nkeep_messages = 1', "not both"),
        ('[[rule]]\nkey = "a"\n' * (RULES + 1), "over 1,000 rules"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_rule_is_refused_by_its_number(load, text, error):
    with pytest.raises(Invalid, match=error):
        load(text)


def test_a_setting_that_is_added_to_the_file_goes_above_the_rules(load):
    policy = load(config.with_setting('[[rule]]\nkey = "a"\n', "store", "sqlite"))
    assert policy.settings.store == "sqlite"
