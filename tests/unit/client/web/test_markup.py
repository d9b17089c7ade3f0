import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessiond.client.display.turns import turns
from sessiond.client.web.pages.markup import markdown, user_text
from support.dashboard import HOSTILE, assert_harmless, tags_in
from support.talk import calling, result, user

PIECES = [
    *"<>\"'&()[]!`*_|\\:- \n#",
    "```",
    "html",
    "script",
    "javascript:",
    "http://h/",
    "//h",
    "data:",
    "onerror=",
    "&#x3c;",
]


def words_of(text):
    return html.unescape(re.sub("<[^>]*>", "", markdown(text)))


def test_markdown_and_code_are_rendered():
    shown = markdown(
        "# Plan\n**Do** `it`\n\n| a |\n|--:|\n| b |\n\n```python\ndef f(): pass\n```\n[docs](https://h/?a=1&b=2)"
    )
    for piece in ("<strong>Do</strong>", "<code>it</code>", '<td class="right">b', '<span class="t-k">def</span>'):
        assert piece in shown
    assert [one["href"] for tag, one in tags_in(shown) if tag == "a"] == ["https://h/?a=1&b=2"]


@pytest.mark.parametrize(
    "text",
    [
        HOSTILE,
        "[a](JaVaScRiPt:x) [b](java&#x73;cript:x) <javascript:x> [c](data:text/html,x) [d](/do/x) [e](//h) [f](file:///x)",
        '[a](http://h/"onmouseover="x) ![a"onerror="x](http://h/a.png) ![b](data:image/png;base64,AA) ![c]() [d]()',
        "&#x202e;abc",
        "[![a](http://h/a.png)](http://h/)",
        '```"><script>x</script>\n<b>\n```',
    ],
)
def test_hostile_text_stays_text(text):
    assert_harmless(shown := markdown(text))
    assert "img" not in dict(tags_in(shown))


@given(st.lists(st.sampled_from(PIECES), max_size=40))
def test_no_mixture_of_syntax_gets_a_tag_through(pieces):
    assert_harmless(markdown("".join(pieces)))


@pytest.mark.parametrize(
    "text",
    [
        "<system-reminder>kept</system-reminder>",
        "<!-- kept -->",
        "[note]: http://h/kept",
        "[file](src/kept.py)",
        "> " * 200 + "kept",
        "| a |\n|---|\n| b | kept |",
        "```python kept\nx\n```",
        '[a](http://h/ "kept")',
        "```js\n" + "x" * 60_000 + "kept",
    ],
    ids=lambda text: text[:20],
)
def test_no_word_goes_missing(text):
    assert "kept" in words_of(text)


def test_a_result_is_folded_in_with_its_call_unless_something_came_between():
    messages = [result("z", "lost"), calling("a", "b"), result("b", "B"), result("b", "again"), user(), result("a")]
    first, second, *rest = turns(messages)
    assert [use.result and use.result.preview for use in second.calls] == [None, "B"]
    assert [turn.message for turn in (first, *rest)] == [messages[0], *messages[3:]]


@pytest.mark.parametrize(
    "text", ["def f():\n    return x", "C:\\me\\.config\\_x", "a*b*c", "__name__ is set", "rm *.a *.b\n- x"]
)
def test_what_a_person_wrote_stays_as_it_was(text):
    shown = user_text(f"{text}\n```python\ndef g(): pass\n```")
    assert f">{text}<" in shown and "t-k" in shown


def test_numbers_are_not_lost_and_what_would_be_costly_is_plain():
    assert "3000" in words_of("| a |\n|---|\n| 1 | 3000 |") and "<ol>" in markdown("1. one\n2. two")
    for text in ("![" * 10_000, "|a" * 1000 + "|\n" + "|-" * 1000 + "|\n" + "a\n" * 7000):
        assert markdown(text).startswith('<pre class="plain">')
