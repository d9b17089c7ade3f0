import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sessiond.client.display.conversation import Conversation
from sessiond.client.display.markdown import as_typed, contained
from sessiond.client.display.markdown_export import as_markdown

TIME = "2026-04-06T07:55:00Z"
PARSERS = [MarkdownIt("commonmark"), MarkdownIt("commonmark").enable(["table", "strikethrough"])]
SYNTAX = [
    *("\n", "\n\n", "\r", " ", "    ", "\t", "\\", "`", "``", "```", "````", "~~~", "> ", "- ", "1. ", "*", "_", "|"),
    *("<!-- ", "-->", "<script>", "<pre>", "<?", "<![CDATA[", "<div", "<img src=x onerror=y>", "<", ">", "&lt;"),
    *("# ", "## ", "\n---", "\n===", "\n|-|-|\n", "[a]: ", "[a]", "![a](b)", "[a](javascript:b)", "](", "http://a"),
    *("## Assistant (seq 5, 2026)", "word", "\u2028", "</details>", "</summary>", "+ ", "2) ", ":-", "$"),
]
OUR_FOLD = re.compile(r"<details>\n<summary><b>[^<\n]*</b>( <code>[^<\n]*</code>)?</summary>\n|</details>\n")
texts = st.lists(st.sampled_from(SYNTAX), max_size=12).map("".join)


def export(messages, title="Title"):
    entry = {"id": "a", "title": title, "messageCount": len(messages), "startedAt": TIME, "lastMessageAt": TIME}
    entry |= dict.fromkeys(("key", "agent", "model", "cwd", "branch"))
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
            assert token.type not in ("html_inline", "image")
            assert token.type != "html_block" or (token.level == 0 and OUR_FOLD.fullmatch(token.content))
            found[-1] += token.content
    return found


@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(texts, texts, texts, st.sampled_from(["user", "assistant", "tool"]))
def test_whatever_a_message_holds_it_stays_text_in_its_own_place(before, after, name, role):
    call = {"id": "c", "name": name, "arguments": {name: before}}
    first = {"role": role, "name": f"a{name}z", "content": f"{before} marker {after}", "tool_calls": [call]}
    document = export([first, {"role": "user", "content": "[a] last"}], title=f"a{name}")
    for parser in PARSERS:
        *earlier, last = sections(parser, document)
        assert len(earlier) == (1 if role == "tool" else 2)
        assert f"{role.capitalize()} (a" in earlier[-1] and "marker" in earlier[-1]
        assert last == "User (seq 2, 2026-04-06 07:55)[a] last\n"
        folds = [block.content[:9] for block in parser.parse(document) if block.type == "html_block"]
        assert folds == ["<details>", "</details"] * (2 if role == "tool" else 1)


@settings(max_examples=400)
@given(texts, texts, st.sampled_from(["", "word " * 30]))
def test_a_persons_words_are_shown_as_typed(before, after, padding):
    text = f"{before}{padding}end{after}".replace("\r", "").replace("\u2028", "")
    for parser in PARSERS:
        shown = []
        for block in parser.parse(as_typed(text)):
            assert block.type in ("paragraph_open", "inline", "paragraph_close", "fence")
            tokens = block.children or [block]
            assert all(token.type in ("text", "hardbreak") for token in block.children or ())
            shown += "".join("\n" if token.type == "hardbreak" else token.content for token in tokens).split("\n")
        assert [line.rstrip() for line in shown if line.strip()] == [
            line.rstrip() for line in text.split("\n") if line.strip()
        ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Why is it slow?\n\nTry again, in snake_case.", "Why is it slow?\n\nTry again, in snake_case."),
        ("Delete *.pyc and *.log", "```\nDelete *.pyc and *.log\n```"),
        ("one\ntwo", "```\none\ntwo\n```"),
        ("def f():\n    return __name__", "```\ndef f():\n    return __name__\n```"),
        ("a*b" + " word" * 30 + "\n- c", "a\\*b" + " word" * 30 + "  \n\\- c"),
    ],
)
def test_a_prompt_is_easy_to_read_in_the_file_too(text, expected):
    assert as_typed(text) == expected


def test_a_reply_has_one_heading_and_its_tools_are_folded():
    arguments = {"command": "ls <dir>", "stdin": "one\ntwo"}
    thinking = [{"type": "reasoning", "text": "Hm."}, {"type": "text", "text": "Looking."}]
    document = export(
        [
            {"role": "user", "content": "<note>", "origin": "injected"},
            {
                "role": "assistant",
                "content": thinking,
                "tool_calls": [{"id": "c", "name": "Bash", "arguments": arguments}],
            },
            {"role": "tool", "content": "no such folder", "tool_call_id": "c", "is_error": True},
            {"role": "assistant", "content": "It is **gone**."},
        ]
    )
    assert document.split("\n\n") == [
        "# Title",
        "- **Time:** 2026-04-06 07:55 UTC\n- **Session:** a, 4 messages",
        "<details>\n<summary><b>Program (injected, seq 1, 2026-04-06 07:55)</b> <code>&lt;note&gt;</code></summary>",
        *("```\n<note>\n```", "</details>"),
        "## Assistant (seq 2, 2026-04-06 07:55)",
        *("<details>\n<summary><b>Reasoning</b></summary>", "Hm.", "</details>"),
        "Looking.",
        "<details>\n<summary><b>Bash (error)</b> <code>ls &lt;dir&gt;</code></summary>",
        *("```\ncommand: ls <dir>\n```", "Argument stdin:", "```\none\ntwo\n```"),
        *("Result:", "```\nno such folder\n```", "</details>"),
        "It is **gone**.\n",
    ]


def test_ordinary_markdown_stays_as_it_was_written():
    text = "**`List<T>`** if a < b & c:\n\n- [a](https://a.example/b_c)\n\n```html\n<b>\n# x\n```\n\n| a |\n|-|\n| 1 |"
    assert contained(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Plan\nA List<T> <!-- todo", "#### Plan\nA List\\<T> \\<!-- todo"),
        ("```py\nopen", "````\n```py\nopen\n````"),
        ("## Assistant (seq 5, now)\nYes", "  ```\n  ## Assistant (seq 5, now)\n  Yes\n  ```"),
    ],
)
def test_no_more_is_changed_than_must_be(text, expected):
    assert contained(text) == expected


def test_a_name_is_shown_as_it_is():
    name = "_a_ *b* <i> &amp; ~~c~~ snake_case #"
    assert sections(PARSERS[1], export([], title=name))[0].startswith(name)
