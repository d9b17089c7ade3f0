import pytest

from sessiond.client.mcp.impersonation import check_agent_name, check_no_marks_of_a_person
from sessiond.client.mcp.tool_table import method_tools
from sessiond.protocol.errors import Invalid
from sessiond.protocol.methods.registry import METHODS
from sessiond.protocol.secrets.matching import Query
from sessiond.protocol.secrets.remnants import Remnants
from sessiond.state.context.tags import tagged
from sessiond.state.records.open_items import SECTIONS


def test_every_tool_is_held_to_the_project_and_cannot_choose_its_folders():
    for tool in method_tools(all_tools=True, read_only=False):
        fields = METHODS[tool.method].params.__struct_fields__
        assert "folders" in fields or fields[0] == "session", tool.name
        assert not {"folders", "folder", "client"} & set(tool.parameters)


@pytest.mark.parametrize(
    "name", ["user", "USER", " user", "the user", "theuser", "EndUser", "u.s.e.r", "us\u0435r", "user\u200b", "human-1"]
)
def test_no_spelling_of_the_person_is_an_agents_name(name):
    with pytest.raises(Invalid, match="by: "):
        check_agent_name("by", name)
    for agent in ("planner", "claude", "code-reviewer", "userland", "memory_keeper"):
        check_agent_name("by", agent)


@pytest.mark.parametrize("text", [tagged("reviewed_flags", "Yes"), f"## {SECTIONS['verdict'].heading}"])
def test_text_cannot_imitate_a_verdict(text):
    for value in (text, {"notes": [text]}):
        with pytest.raises(Invalid, match="a person's words"):
            check_no_marks_of_a_person({"state": value})


@pytest.mark.parametrize(
    ("query", "is_shown"),
    [
        ("what is the database password", True),
        ('"connected databases" pass*', True),
        ("db_password", True),
        ("hunter", False),
        ("hunters", False),
        ("hünt*", False),
        ("ｈｕｎｔ*", False),
        ('"password h*"', False),
        ("database 42x", False),
    ],
)
def test_a_query_must_match_outside_the_masks(query, is_shown):
    text = "He connects database one with DB_PASSWORD={} here"
    assert Query(query).still_matches(text.format("hunter-42x"), text.format("[REDACTED]")) == is_shown


def test_remnants_of_a_secret_are_masked_and_plain_words_stay():
    secrets = ["pro-duction!Zq81k", "open sesame now"]
    masked = Remnants(secrets).mask("Say open ses… or names: a, !Zq81k, duction, pro-duction!Zq81k")
    assert masked == "Say [REDACTED]… or names: a, [REDACTED], duction, [REDACTED]"
