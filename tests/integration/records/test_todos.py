"""Agents' own todo lists, as tasks."""

import gzip
import itertools
import json

import pytest

from sessiond.protocol.errors import Invalid
from support.talk import assistant, calling, result, shared, user
from support.transcripts import TIME, put

_call_numbers = itertools.count()


def used(tool, answer="Done", failed=False, **arguments):
    call_id = f"call{next(_call_numbers)}"
    return [calling(call_id, name=tool, **arguments), result(call_id, answer, is_error=failed)]


def wrote(failed=False, **statuses):
    todos = [{"content": text, "status": status, "activeForm": "Working"} for text, status in statuses.items()]
    return used("TodoWrite", failed=failed, todos=todos)


def created(number, subject):
    return used("TaskCreate", f"Task #{number} created successfully: {subject}", subject=subject, description="Long")


def tasks(app, **filters):
    return app.call("record.list", kind="task", **filters)["records"]


def listed(app, **filters):
    return [(task["content"], task["status"]) for task in tasks(app, **filters)]


def entries(field, **extra):
    statuses = {"Read": "completed", "Write": "in_progress", "Test": "pending"}
    return [{field: text, "status": status, **extra} for text, status in statuses.items()]


@pytest.mark.one_backend
@pytest.mark.parametrize(
    "calls",
    [
        used("TodoWrite", todos=entries("content", activeForm="Working")),
        used("update_plan", explanation="Why", plan=entries("step")),
        used("write_todos", todos=[*entries("description"), {"description": "Paint", "status": "cancelled"}]),
        used("todowrite", todos=entries("content", priority="high", id="1")),
        used("update_todo", todos="## Plan\r\n- [x] Read\r\n  * [~] Write\n1. [ ] Test\nA [link] is none"),
        [
            *(
                message
                for number, text in enumerate(["Read", "Draft", "Paint", "Test"], 1)
                for message in created(number, text)
            ),
            *used("TaskUpdate", taskId="1", status="completed"),
            *used("TaskUpdate", taskId="2", status="in_progress", subject="Write"),
            *used("TaskUpdate", taskId="3", status="deleted"),
            *used("TaskUpdate", taskId="4", description="Longer", addBlockedBy=["2"]),
        ],
    ],
    ids=["claude", "codex", "gemini", "opencode", "copilot", "claude's tasks"],
)
def test_each_agents_list(app, calls):
    app.append("k", user(), *calls)
    assert listed(app) == [("Read", "done"), ("Write", "in_progress"), ("Test", "todo")]
    assert listed(app, status="open") == [("Write", "in_progress"), ("Test", "todo")]
    assert listed(app, status="done", session="k") == [("Read", "done")]


def test_the_latest_list_stands_and_its_entries_keep_their_ids(app):
    app.append("k", user(), *wrote(Read="in_progress", Paint="pending"))
    read_id = tasks(app)[0]["id"]
    app.append("k", *wrote(Plan="completed", Read="completed"))
    assert listed(app) == [("Plan", "done"), ("Read", "done")] and tasks(app)[1]["id"] == read_id
    app.append("k", *wrote())
    assert listed(app) == []


def test_a_call_counts_until_it_fails_and_its_result_may_come_after_a_restart(app):
    call, refusal = wrote(Paint="pending", failed=True)
    app.append("k", user(), *wrote(Read="pending"), call)
    assert listed(app) == [("Paint", "todo")]
    app.restart()
    app.append("k", refusal)
    assert listed(app) == [("Read", "todo")]


def test_it_follows_a_rewind_and_its_undoing(app):
    app.append("k", user(), *created(1, "Read"))
    last_seq = app.append("k", *used("TaskUpdate", taskId="1", status="completed"))["seq"]
    assert listed(app) == [("Read", "done")]
    app.call("session.rewind", session="k", last=2)
    assert listed(app) == [("Read", "todo")]
    app.call("session.rewind", session="k", last=2)
    assert listed(app) == []
    app.call("session.rewind", session="k", keep=[[1, last_seq]])
    assert listed(app) == [("Read", "done")]


def test_a_call_that_gemini_adds_to_a_message_later(app, home):
    header = {"sessionId": "one", "projectHash": "a", "startTime": TIME, "lastUpdated": TIME, "kind": "main"}
    prompt = {"id": "u", "timestamp": TIME, "type": "user", "content": [{"text": "Go"}]}
    reply = {"id": "g", "timestamp": TIME, "type": "gemini", "content": "Planning."}
    call = {"id": "c", "name": "write_todos", "args": {"todos": entries("description")[2:]}, "status": "success"}
    put(home / "session.jsonl", [header, prompt, reply])
    app.take_in(home / "session.jsonl")
    assert listed(app) == []
    put(home / "session.jsonl", [header, prompt, reply, reply | {"toolCalls": [call]}])
    app.take_in(home / "session.jsonl")
    assert [(task["content"], task["todo_of"]) for task in tasks(app)] == [("Test", "gemini")]


def test_pages_have_recorded_tasks_and_todos_by_their_time(app, wait):
    app.append("old", user(), *wrote(A="pending", B="in_progress", C="pending"))
    wait(minutes=1)
    app.call("record.add", session="old", kind="task", content="D")
    wait(minutes=1)
    app.append("new", user(), *wrote(E="pending", F="completed", G="pending"))
    pages, cursor = [], None
    while cursor or not pages:
        page = app.call("record.list", kind="task", status="open", limit=2, cursor=cursor)
        pages.append("".join(task["content"] for task in page["records"]))
        cursor = page["cursor"]
    assert pages == ["EG", "DA", "BC"]
    assert [text for text, _ in listed(app, session="old")] == list("DABC")
    assert listed(app, todos=False) == [("D", "todo")]
    assert listed(app, thread="any") == listed(app, folders=["/elsewhere"]) == []


def test_an_entry_is_the_agents_own(app):
    call, answer = wrote(Read="pending")
    app.append("k", user(), call | {"agent": "planner"}, answer)
    (task,) = tasks(app)
    assert (task["todo_of"], task["seq"]) == ("planner", app.read("k")[1]["seq"])
    assert app.call("record.get", id=task["id"]) == task | {"history": [], "children": []}
    with pytest.raises(Invalid, match="only that agent changes"):
        app.call("task.update", id=task["id"], status="done")


def test_it_comes_back_from_the_log_and_goes_with_its_session(app):
    session = app.append("k", user(), *wrote(Read="pending"))["id"]
    before = tasks(app)
    app.call("session.archive", session="k")
    app.stop()
    (app.home / "cache/search.sqlite").unlink()
    app.start()
    assert tasks(app, session=session) == before
    app.call("session.delete", session=session)
    assert tasks(app) == []


@pytest.mark.one_backend
def test_odd_calls_make_no_tasks_and_any_text_is_kept(app):
    odd_values = [None, 7, "text", [7], [{"status": None}], [{"content": "", "status": "pending"}]]
    calls = [message for value in odd_values for message in used("TodoWrite", todos=value)]
    unparsed = assistant("", tool_calls=[{"id": "u", "name": "TodoWrite", "arguments": "{"}])
    app.append("k", user(), *calls, unparsed, *used("shopping_list", todos=entries("content")))
    app.append("k", *used("update_todo", id=3, completed=True), *used("TaskUpdate", taskId="9", status="pending"))
    assert listed(app) == []
    app.append("k", *used("TodoWrite", todos=[{"content": "a\0\ud800密", "status": "new"}] * 2))
    assert [(text[:2], text[-1], status) for text, status in listed(app)] == [("a\0", "密", "todo")] * 2
    assert len({task["id"] for task in tasks(app)}) == 2


@pytest.mark.one_backend
def test_real_sessions_end_with_the_list_that_was_last_written(app):
    compared = 0
    for path in sorted(shared("data/coding").glob("entire-*.gz"))[:8]:
        lines = map(json.loads, gzip.decompress(path.read_bytes()).splitlines())
        calls = [call for line in lines for call in line.get("tool_calls", ()) if call["name"] == "TodoWrite"]
        if calls:
            app.take_in(path)
            session = app.call("session.list", limit=1)["sessions"][0]["id"]
            expected = [todo["content"] for todo in calls[-1]["arguments"]["todos"]]
            assert [text for text, _ in listed(app, session=session)] == expected
            compared += 1
    assert compared
