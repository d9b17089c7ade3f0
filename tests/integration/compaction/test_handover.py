"""The hand-over note, wherever it is given."""

from pathlib import Path

from sessiond.state.tokens.counter import ESTIMATE
from support.summaries import edited
from support.talk import assistant, chat, user
from support.transcripts import ONE, claude, claude_chat, claude_path, put

RULE = "Never push to main."
REPORT = "The exporter now writes invoices as Parquet, because the bank refuses CSV."
WORK = [user(f"Write the invoice exporter. {RULE}"), *edited("/p/export.py"), assistant(REPORT)]
OWN_SUMMARY = "We found that Zephyr's ledger rounds half to even."
FRAMED_SUMMARY = (
    f"This session is being continued from a previous conversation.\n<system-reminder>Hush.</system-reminder>\n"
    f"{OWN_SUMMARY}\n\nContinue the conversation from where it left off without asking."
)


def handover(app, session="k", **params):
    return app.call("session.handover", session=session, **params)["text"]


def compacted_by_claude(home):
    boundary = {"type": "system", "subtype": "compact_boundary", "uuid": "b", "logicalParentUuid": "m3"}
    records = [
        *claude_chat("Look at the ledger", "It has two tables.", "Now check the totals", "They are a cent off."),
        boundary | {"parentUuid": None},
        claude("user", "s", "b", FRAMED_SUMMARY, isCompactSummary=True),
        claude("user", "u", "s", "Fix the rounding"),
    ]
    return put(claude_path(home), records)


def test_any_session_has_one_and_nothing_is_written(app):
    app.append("k", *WORK, user("Now add retries to the mailer"))
    app.call("record.add", session="k", kind="task", content="Write the changelog")
    last_seq = app.call("session.describe", session="k")["seq"]
    text = handover(app)
    assert text.startswith("## Open tasks\n")
    assert all(part in text for part in (RULE, REPORT, "export.py", "Now add retries"))
    assert app.call("session.describe", session="k")["seq"] == last_seq
    app.call("session.compact", session="k", keep_messages=0)
    assert handover(app) == text
    assert ESTIMATE.text(handover(app, budget=60)) <= 60


def test_a_brief_ends_with_it(app):
    app.append("k", *WORK, user("Now add retries to the mailer"))
    assert app.call("session.brief", session="k")["text"].endswith(f"\n\n{handover(app)}\n</session_brief>")


def test_ten_compactions_give_the_same_summary_as_one(app):
    talk = [*WORK, *chat(300)]
    app.append("once", *talk)
    for start in range(0, len(talk), 61):
        app.append("k", *talk[start : start + 61])
        tenth = app.call("session.compact", session="k", keep_messages=0, summary_tokens=800)["summary"]
    first = app.call("session.compact", session="once", keep_messages=0, summary_tokens=800)["summary"]
    assert RULE in tenth and REPORT in tenth
    assert [line.partition("] ")[2] for line in tenth.split("\n")[:6]] == [
        line.partition("] ")[2] for line in first.split("\n")[:6]
    ]
    assert tenth.count("## Earlier") == 1


def test_the_agents_own_summary_is_quoted_in_its_place(app, home):
    app.take_in(compacted_by_claude(home))
    text = handover(app, ONE)
    assert text.index("a cent off") < text.index(f"Agent's own summary so far: {OWN_SUMMARY}") < text.index("Fix the")
    assert not any(frame in text for frame in ("being continued", "Hush", "without asking"))


def test_the_agents_summary_of_what_was_rewound_is_not(app, home):
    path = compacted_by_claude(home)
    app.take_in(put(path, [claude("user", "again", "m1", "Check the indexes instead")], "a"))
    text = handover(app, ONE)
    assert "Check the indexes" in text
    assert "Zephyr" not in text and "cent off" not in text


def test_a_move_begins_with_it_and_the_moved_session_still_has_the_rules(app):
    app.append("k", *WORK, *chat(200))
    ready = app.call("session.resume", session="k", agent="pi", budget=4000)
    assert all(part in Path(ready["path"]).read_text() for part in (RULE, REPORT, "Where things stand"))
    moved = ready["session"]["id"]
    assert handover(app, moved).startswith(f"# Part 1: the session {app.get('k')['id']}")
    brief = app.call("session.brief", session=moved, record=True)
    assert RULE in brief["text"]
    assert "Where things stand" in brief["summary"]
