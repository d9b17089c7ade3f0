import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessiond.client.hooks.command import HookCommand, from_shell
from sessiond.client.hooks.json_document import JsonDocument
from sessiond.client.hooks.settings_edits import with_hook, without_hook
from sessiond.protocol.errors import Invalid

OURS = {"type": "command", "command": HookCommand("/bin/python", "claude", {}).for_shell()}
THEIRS = {"type": "command", "command": "echo // not a comment, sessiond.client.hooks"}
EVENTS = ("SessionStart", "PreCompact")
SETTINGS = {"model": "é/*", "hooks": {"SessionStart": [{"matcher": "startup", "hooks": [THEIRS]}], "Stop": []}}


def parsed(text):
    return json.loads(JsonDocument.without_comments(text))


@pytest.mark.parametrize("indent", [None, 2, 4, "\t"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_hook_is_laid_out_as_the_file_is(indent, newline):
    def saved(settings):
        return (json.dumps(settings, indent=indent, ensure_ascii=False) + "\n").replace("\n", newline)

    group = {"hooks": [OURS]}
    hooks = SETTINGS["hooks"] | {"SessionStart": [*SETTINGS["hooks"]["SessionStart"], group], "PreCompact": [group]}
    installed = with_hook(saved(SETTINGS), EVENTS, OURS)
    assert installed == saved(SETTINGS | {"hooks": hooks})
    assert with_hook(installed, EVENTS, OURS) == installed
    assert without_hook(installed) == saved(SETTINGS)


_GAPS = st.lists(st.sampled_from([" ", "\n", "\r\n", "\t", '// a "}, ]\n', "/* b,\n{ */"]), max_size=3).map("".join)
_TOKENS = '{ "a" : [ 1.0e3 , "//" ] , "hooks" : { "SessionStart" : [ { "hooks" : [ ] } ] } , "z" : { } }'.split()


@given(st.lists(_GAPS, min_size=len(_TOKENS) + 1, max_size=len(_TOKENS) + 1), st.sampled_from(["", "\ufeff"]))
def test_comments_anywhere_are_kept_and_the_settings_come_back(gaps, bom):
    text = bom + "".join(gap + token for gap, token in zip(gaps, [*_TOKENS, ""], strict=True))
    installed = with_hook(text, EVENTS, OURS)
    group = {"hooks": [OURS]}
    assert parsed(installed) == parsed(text) | {
        "hooks": {"SessionStart": [{"hooks": []}, group], "PreCompact": [group]}
    }
    characters = iter(installed)
    assert all(character in characters for character in text), "it only inserts"
    removed = without_hook(installed)
    assert parsed(removed) == parsed(text)
    assert "".join(removed.split()) == "".join(text.split())


def test_what_the_user_added_beside_the_hook_stays():
    groups = [{"hooks": [OURS]}, {"hooks": [OURS, THEIRS]}, {"hooks": [THEIRS, OURS]}]
    text = json.dumps({"hooks": {"PreCompact": [{"hooks": [OURS]}], "SessionStart": groups}}, indent=2)
    assert without_hook(text) == json.dumps({"hooks": {"SessionStart": [{"hooks": [THEIRS]}] * 2}}, indent=2)


def test_a_comment_beside_the_hook_stays():
    text = f'{{"hooks": {{"PreCompact": [ // mine\n{json.dumps({"hooks": [OURS]})}]}}}}'
    assert without_hook(text) == '{"hooks": {"PreCompact": [ // mine\n]}}'


def test_a_new_command_takes_the_place_of_the_old():
    text = json.dumps({"hooks": {"PreCompact": [{"hooks": [OURS | {"timeout": 9}]}, {"hooks": [THEIRS]}]}})
    moved = OURS | {"command": HookCommand("/new/python", "claude", {}).for_shell()}
    assert with_hook(text, ["PreCompact"], moved) == text.replace("/bin/python", "/new/python")


def test_of_two_members_with_one_name_the_last_gets_the_hook():
    text = '{"hooks": {"Stop": []}, "hooks": {}}'
    installed = with_hook(text, EVENTS, OURS)
    assert list(parsed(installed)["hooks"]) == list(EVENTS)
    assert without_hook(installed) == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"a": 1,\n}', "a comma before a closing bracket|trailing comma"),
        ('/* one\ntwo */ {"a": }', "line 2, column 14"),
        ("{} /* never closed", "line 1, column 4"),
        ("[]", "not a JSON object"),
        ('{"hooks": null}', '"hooks" is not an object'),
        ('{"hooks": {"PreCompact": {}}}', '"hooks.PreCompact" is not an array'),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(Invalid, match=cause):
        with_hook(text, EVENTS, OURS)


@given(st.text("a $'\"\\{}`;\n=é", min_size=1), st.text("a $'\"\\{}`;\n=é"))
def test_a_command_is_read_back_and_has_no_variable_for_an_agent_to_fill_in(python, store):
    command = HookCommand(python, "gemini", {"SESSIOND_HOME": store})
    line = command.for_shell()
    assert from_shell(line) == command
    assert line.count("$") == line.count("$'")
