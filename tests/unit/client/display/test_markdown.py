import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sessiond.client.display.conversation import Conversation
from sessiond.client.display.markdown import contained
from sessiond.client.display.markdown_export import as_markdown

TIME = "2026-04-06T07:55:00Z"
PARSERS = [MarkdownIt("commonmark"), MarkdownIt("commonmark").enable(["table", "strikethrough"])]
SYNTAX = [
    *("\n", "\n\n", "\r", " ", "    ", "\t", "\\", "`", "``", "```", "````", "~~~", "> ", "- ", "1. ", "*", "_", "|"),
    *("<!-- ", "-->", "<script>", "<pre>", "<?", "<![CDATA[", "<div", "<img src=x onerror=y>", "<", ">", "&lt;"),
    *("# ", "## ", "\n---", "\n===", "\n|-|-|\n", "[a]: ", "[a]", "![a](b)", "[a](javascript:b)", "](", "http://a"),
    *("## Assistant (seq 5, 2026)", "word", "\u2028"),
]
texts = st.lists(st.sampled_from(SYNTAX), max_size=12).map("".join)


def export(messages, title="Title"):
    entry = {"id": "a", "title": title, "messageCount": len(messages), "startedAt": TIME, "lastMessageAt": TIME}
    numbered = [{"seq": seq, "timestamp": TIME, **message} for seq, message in enumerate(messages, 1)]
    return "".join(as_markdown(Conversation(entry, lambda: numbered, None)))


def sections(parser, document):
    """The text that is shown under each of the document's own headings, beginning with the heading's."""
    found = []
    for block in parser.parse(document):
        if block.type == "heading_open" and block.tag in ("h1", "h2"):
            assert block.level == 0
            found.append("")
        for token in block.children or [block]:
            assert token.type not in ("html_block", "html_inline", "image")
            found[-1] += token.content
    return found


@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(texts, texts, texts, st.sampled_from(["user", "assistant", "tool"]))
def test_whatever_a_message_holds_it_stays_text_in_its_own_place(before, after, name, role):
    call = {"id": "c", "name": name, "arguments": {name: before}}
    first = {"role": role, "name": f"a{name}z", "content": f"{before} marker {after}", "tool_calls": [call]}
    document = export([first, {"role": "user", "content": "[a] last"}], title=f"a{name}")
    for parser in PARSERS:
        _title, own, last = sections(parser, document)
        assert own.startswith(f"{role.capitalize()} (a") and f"z, seq 1, {TIME})" in own and "marker" in own
        assert last == f"User (seq 2, {TIME})[a] last"


def test_ordinary_markdown_stays_as_it_was_written():
    text = "**`List<T>`** if a < b & c:\n\n- [a](https://a.example/b_c)\n\n```html\n<b>\n# x\n```\n\n| a |\n|-|\n| 1 |"
    assert contained(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Plan\nA List<T> <!-- todo", "#### Plan\nA List\\<T> \\<!-- todo"),
        ("```py\nopen", "````\n```py\nopen\n````"),
        ("## Assistant (seq 5, now)\nYes", "  ```\n  ## Assistant (seq 5, now)\n  Yes\n  ```"),
        ("def f():\n    return __name__", "```\ndef f():\n    return __name__\n```"),
    ],
)
def test_no_more_is_changed_than_must_be(text, expected):
    assert contained(text, may_be_pasted=True) == expected


def test_a_name_is_shown_as_it_is():
    name = "_a_ *b* <i> &amp; ~~c~~ snake_case #"
    assert sections(PARSERS[1], export([], title=name))[0].startswith(name)
