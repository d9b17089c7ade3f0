import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessiond.state.sessions.headlines.quotes import quote_answer, quote_prompt
from sessiond.state.sessions.headlines.vocabulary import Substance
from support.talk import assistant, user

TRACEBACK = (
    "Traceback (most recent call last):\n  File \"/app/main.py\", line 3, in <module>\n    run()\nKeyError: 'id'"
)
LOG = "\n".join(f"2026-01-02 10:00:00 INFO worker started job {number}" for number in range(400))
MAIL = "From: Ann <ann@example.org>\nSubject: Invoice 2231 is overdue\n\nDear Bob,\n\nwe have not been paid."
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
TABLE = "| a | b |\n|---|---|\n| 1 | 2 |"

REQUESTS = [
    ("Fix **this** `loop`\n```py\nx = 1\n```\n\x1b[31mbefore Friday\x1b[0m", "Fix this loop before Friday"),
    ("The queue fixed the slow job. " + "More words follow " * 9, "The queue fixed the slow job."),
    ("\ufeffHi, quick question.\r\nHow do I undo a rebase?\r\n", "How do I undo a rebase?"),
    ("Could you please rename " + "every module " * 9, "rename " + "every module " * 5 + "every…"),
    ("Add two things:\n- a cache\n- a log", "Add two things: a cache; a log"),
    ("\n" * 20_000 + "Sort the plant list", "Sort the plant list"),
    # Pastes.
    (f"{TRACEBACK}\nwhy does login crash?", "why does login crash?"),
    (f"Login crashes after the upgrade:\n{TRACEBACK}", "Login crashes after the upgrade"),
    (f"{LOG}\n\nWhy do the workers restart?", "Why do the workers restart?"),
    (f"```\n{LOG}\n```\nFind the slow job.", "Find the slow job."),
    ("On branch main\nYour branch is up to date.\n\nwhere is my change?", "where is my change?"),
    ("[Image #1] why is the button cut off?", "why is the button cut off?"),
    # What only looks like one.
    ("TypeError: x is not a function, what causes it?", "TypeError: x is not a function, what causes it?"),
    ("[urgent] the checkout page is down", "[urgent] the checkout page is down"),
    ("$50 a month is too much for hosting", "$50 a month is too much for hosting"),
    ("Explain a ** b and __init__ in src/a.py", "Explain a ** b and __init__ in src/a.py"),
    # Paths, addresses and commands.
    ("Speed up /home/ann/work/shop/billing/job.py today", "Speed up …/job.py today"),
    ("review https://example.org/ann/shop/pull/12?tab=files", "review example.org/…/pull/12"),
    ("/audit only the runtime packages", "/audit only the runtime packages"),
    # Templates and e-mails.
    ("Implement the following plan:\n\n# Retry failed uploads\n\n## Context\nThey fail.", "Retry failed uploads"),
    ("You are a senior reviewer. Be terse.\n\nTask: Review the retry logic\n\nNever guess.", "Review the retry logic"),
    ("You are a triage bot. " + "Follow the guide. " * 200 + "\n\nThe printer jams", "The printer jams"),
    ("<rules>\nBe terse and exact.\n</rules>\n<task>\nRename the module\n</task>", "Rename the module"),
    (MAIL, "Invoice 2231 is overdue"),
    (f"Draft a polite reply:\n\n{MAIL}", "Draft a polite reply: Invoice 2231 is overdue"),
    ("On Mon, 3 Jan 2026, Ann wrote:\n> pay now\n\nMay she charge interest?", "May she charge interest?"),
    # Other languages.
    ("你好，请帮我把这个函数改成异步的。谢谢！", "请帮我把这个函数改成异步的。"),
    ("こんにちは。ログイン画面を直してください。", "ログイン画面を直してください。"),
    ("Hallo, warum ist z. B. die Abrechnung so langsam?", "warum ist z. B. die Abrechnung so langsam?"),
    ("مرحبا، كيف أحذف فرعًا في git؟", "كيف أحذف فرعًا في git؟"),
    ("मुझे यह बिल समझाइए", "मुझे यह बिल समझाइए"),
    # Secrets.
    (f"{LOG}\n\nmy password is Tr0ub4dor&3, why is it wrong?", "my password is [REDACTED], why is it wrong?"),
    ("DB_PASSWORD=swordfish\nDB_HOST=db\n\nwhy is swordfish refused?", "why is [REDACTED] refused?"),
    ("Mein Passwort ist geheim123, warum geht es nicht?", "Mein Passwort ist [REDACTED], warum geht es nicht?"),
    ("why does postgres://bob:s3cretpw@db.example.com/app refuse?", "why does db.example.com/app refuse?"),
]


@pytest.mark.parametrize(("prompt", "title"), REQUESTS, ids=[title for _, title in REQUESTS])
def test_a_request_is_quoted_without_what_surrounds_it(prompt, title):
    assert quote_prompt(user(prompt)) == (title, Substance.FULL)
    assert quote_prompt(user([IMAGE, {"type": "text", "text": prompt}])) == (title, Substance.FULL)


@pytest.mark.parametrize(
    ("prompt", "description"),
    [
        (TRACEBACK, "(pasted KeyError)"),
        (f"fix this:\n{TRACEBACK}", "fix this (pasted KeyError)"),
        (f"帮我看看这个\n{TRACEBACK}", "帮我看看这个 (pasted KeyError)"),
        pytest.param(LOG, "(pasted text)", id="log"),
        ("$ make\nSegmentation fault (core dumped)", "(pasted text)"),
        ("sk-ant-api03-" + "Zx9Qw" * 18, "(pasted text)"),
        ("/home/ann/shop/main.py", "(file main.py)"),
        ("'C:\\Users\\ann\\Annual report.docx'", "(file Annual report.docx)"),
        ("https://example.org/ann/shop/pull/12?token=abc", "(link to example.org/…/pull/12)"),
        ([IMAGE], "(image)"),
        ("/fix-issue 123", "/fix-issue 123"),
        ("Can you help me?", "Can you help me?"),
    ],
)
def test_a_prompt_without_a_request_is_described(prompt, description):
    assert quote_prompt(user(prompt)) == (description, Substance.VAGUE)


@pytest.mark.parametrize(
    "prompt",
    [
        *("", "👍", "hi", "Hey Mel! How are you?", "Continue from where you left off.", "yes, do it"),
        *(
            "Long time no see! How's it going?",
            "Thanks, that fixed it!",
            "继续",
            "続けてください",
            "Mach bitte weiter",
            "السلام عليكم",
        ),
    ],
)
def test_a_pleasantry_is_not_quoted(prompt):
    assert quote_prompt(user(prompt)) == ("", Substance.PLEASANTRY)


@pytest.mark.parametrize(
    ("answer", "report"),
    [
        ("Perfect! All tests pass. Here's a summary:\n\n## Summary\n\n- Added a cache", "Added a cache"),
        (f"Here are the results:\n\n{TABLE}\n\nThe index is four times faster.", "The index is four times faster."),
        ("I apologize for the confusion. The port is 81. Let me know if that helps!", "The port is 81."),
        ("All tests pass.", "All tests pass."),
        ("已完成。函数现在是异步的。", "函数现在是异步的。"),
        *[(answer, "") for answer in ("Done.", TABLE, "```\nrm -r build\n```", "Hello! How can I help you today?")],
        *[
            (answer, "")
            for answer in ("No problem, enjoy the launch!", "不客气！", "Gern geschehen! Bis zum nächsten Mal.")
        ],
    ],
)
def test_an_answer_is_quoted_by_what_it_reports(answer, report):
    assert quote_answer(assistant(answer)) == report


PIECES = [
    *"\n\n  #*`>|/\\:;.?-[]()<>\x1b\r好",
    "```",
    "word",
    "Task:",
    "From: ",
    "You are a ",
    "below",
    "http://",
    "hi",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30), st.sampled_from([1, 100]))
def test_any_text_gives_one_short_line(pieces, times):
    text = "".join(pieces) * times
    for line, width in ((quote_prompt(user(text)).text, 80), (quote_answer(assistant(text)), 140)):
        assert len(line) <= width and len(line.splitlines()) <= 1 and "\x1b" not in line
