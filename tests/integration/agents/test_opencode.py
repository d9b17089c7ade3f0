"""opencode's conversations: what they come to, how they are followed, and what is written back."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from sessiond.protocol import times
from sessiond.protocol.errors import Unavailable
from sessiond.storage.agents.database import open_database
from sessiond.storage.imports.report import Unreadable
from sessiond.storage.imports.source import Source
from support import talk
from support.followed import abandoned, catch_up, events, family, output_tokens, said
from support.opencode import (
    EPOCH,
    MAIN,
    OTHER,
    THIRD,
    TOKENS,
    USAGE,
    OpencodeDatabase,
    at,
    compaction,
    prompt,
    reply,
    session_info,
    text,
    tool,
    turn,
)
from support.transcripts import prompts, put, texts, with_wrong_types

pytestmark = pytest.mark.one_backend

HOME = ".local/share/opencode"
FIRST = turn(1, "First", "Yes")


@pytest.fixture
def database(home):
    made = OpencodeDatabase(home / HOME / "opencode.db")
    with closing(made.connection):
        yield made


def taken(app, database, *messages, **session):
    database.begin(MAIN, *messages, **session)
    catch_up(app)
    return app.read(MAIN)


def a_second_from_now():
    return (times.now() // 1000 - EPOCH) // 1000 + 2


def test_a_conversation_is_its_prompts_replies_and_results(app, database):
    calls = [
        tool("ls", output="cart.py", metadata={"exit": 0}),
        tool("cat x", output="no", metadata={"exit": 1}),
        tool("sleep 999", output="timed out", metadata={"exit": None}),
        tool("rm y", "error", error="Denied"),
    ]
    parts = [{"type": "step-start"}, {"type": "reasoning", "text": "Hm"}, "Looking", *calls]
    messages = taken(
        app, database, prompt(1, "Look"), reply(2, *parts, {"type": "step-finish", "tokens": TOKENS}, cost=0.5)
    )
    assert texts(messages) == ["Look", "Looking", "cart.py", "no", "timed out", "Denied"]
    _, called, *results = messages
    assert called["content"][0] == {"type": "reasoning", "text": "Hm"}
    assert called["tool_calls"][0] == {"id": "ls", "name": "bash", "arguments": {"command": "ls"}}
    assert (called["model"], called["usage"], output_tokens(app, MAIN)) == ("gpt-9", USAGE | {"cost": 0.5}, 20)
    assert [one["is_error"] for one in results] == [False, True, True, True]
    talk.assert_paired(messages)
    described = app.call("session.describe", session=MAIN)
    entry = described["session"]
    assert (entry["agent"], entry["title"], described["cwd"]) == ("opencode", "Shop", "/work/shop")


def test_text_that_was_not_typed_is_kept_apart(app, database):
    picture = {"type": "file", "mime": "image/png", "url": "data:image/png;base64,AAAA"}
    mention = {"type": "file", "mime": "text/plain", "url": "file:///work/shop/a"}
    messages = taken(
        app,
        database,
        prompt(1, "Read @a", text("Zebra", synthetic=True), mention, picture),
        prompt(2, text("Continue if you have next steps", synthetic=True)),
        prompt(3, text("A plugin's notice", ignored=True)),
        prompt(4, {"type": "subtask", "command": "review", "prompt": "You are a reviewer"}),
    )
    assert prompts(messages) == ["Read @a", "/review"]
    assert len([message for message in messages if message.get("origin") == "injected"]) == 4
    assert [part["type"] for part in messages[1]["content"]] == ["text", "image"]
    assert app.call("search", query="Zebra")["hits"] == []


def test_prompts_of_one_millisecond_stay_apart(app, database):
    same_time = [prompt(1, "Again") for _ in range(3)]
    database.begin(MAIN)
    for number, message in enumerate(same_time, 1):
        message["info"]["id"] = f"msg_{number}"
        database.put(MAIN, message)
        assert said(app, MAIN) == ["Again"] * number


def test_the_title_is_the_first_prompt_until_the_model_has_given_one(app, database):
    taken(app, database, *FIRST, title="New session - 2026-04-06T07:50:00.000Z")
    assert app.get(MAIN)["title"] == "First"
    database.set(MAIN, "title", "Shop")
    catch_up(app)
    assert app.get(MAIN)["title"] == "Shop"


def test_a_compaction_is_an_event_once_its_summary_is_whole(app, database):
    request, summary = compaction(3, "The gist", auto=True, overflow=True)
    taken(app, database, *FIRST, request, reply(4, "The", summary=True, is_finished=False))
    assert events(app, MAIN, "agent_compaction") == []
    database.put(MAIN, summary, *turn(5, "First", "Sent again"), prompt(7, "First"))
    assert said(app, MAIN) == ["First", "Yes", "First", "Sent again", "First"]
    assert prompts(app.read(MAIN)) == ["First", "First"]
    assert [(line["summary"], line["usage"]) for line in events(app, MAIN, "agent_compaction")] == [("The gist", USAGE)]


def test_a_request_that_failed_is_an_event_with_its_usage(app, database):
    error = {"name": "APIError"}
    messages = taken(app, database, prompt(1, "Hi"), reply(2, error=error), reply(3, "Half", summary=True, error=error))
    assert (texts(messages), events(app, MAIN, "agent_compaction")) == (["Hi"], [])
    assert [line["record"]["error"] for line in events(app, MAIN, "source_record")] == [error, error]
    assert output_tokens(app, MAIN) == 40


def test_unknown_parts_and_roles_are_kept_and_counted(app, database):
    odd = prompt(3, "?")
    odd["info"]["role"] = "oracle"
    assert texts(taken(app, database, prompt(1, "Hi"), reply(2, "Yes", {"type": "dream"}), odd)) == ["Hi", "Yes"]
    database.put(MAIN, prompt(4, "More"))
    catch_up(app)
    counts = {one["type"]: one["count"] for one in app.call("daemon.status")["unknown_records"]}
    assert counts == {"part/dream": 1, "message/oracle": 1}


def test_rows_that_change_in_place_come_to_the_same_as_an_import(app, other, database):
    database.begin(MAIN, prompt(1, "Look"))
    listed, failed = tool("ls", output="cart.py"), tool("cat x", output="no", metadata={"exit": 1})
    for parts, expected in [
        ([], []),
        (["Look"], ["Look"]),
        (["Looking", tool("ls", "pending", input={})], ["Looking"]),
        (["Looking", tool("ls", "running"), tool("cat x", "running")], ["Looking"]),
        (["Looking", listed, tool("cat x", "running")], ["Looking", "cart.py"]),
    ]:
        database.put(MAIN, reply(2, *parts, is_finished=False))
        assert said(app, MAIN) == ["Look", *expected]
    database.put(MAIN, prompt(3, "Waiting"))
    catch_up(app)
    database.put(MAIN, reply(2, "Looking", listed, failed))
    other.take_in(database.path)
    assert sorted(said(app, MAIN)) == sorted(texts(other.read(MAIN)))
    assert app.read(MAIN)[1]["tool_calls"] == other.read(MAIN)[1]["tool_calls"]
    assert output_tokens(app, MAIN) == 20


def test_a_change_within_the_same_millisecond_is_noticed(app, database):
    taken(app, database, prompt(1, "Hi"), reply(2, "Ye", is_finished=False))
    database.connection.execute("""UPDATE part SET data = replace(data, '"Ye"', '"Yes"')""")
    assert said(app, MAIN) == ["Hi", "Yes"]


def test_the_watcher_notices_a_new_database_and_each_commit(app, home):
    catch_up(app)
    database = OpencodeDatabase(home / HOME / "opencode.db")
    with closing(database.connection):
        database.begin(MAIN, *FIRST)
        app.until(lambda: app.cataloged(MAIN))
        database.put(MAIN, prompt(3, "More"))
        app.until(lambda: app.cataloged(MAIN).session.message_count == 3)


def test_a_new_message_has_no_other_session_and_little_of_its_own_read_again(app, database, monkeypatch):
    database.begin(OTHER, *turn(1, "Elsewhere", "Yes"))
    taken(app, database, *(message for n in range(50) for message in turn(2 * n + 1, "Ask", "Answer")))
    parsed, parse = [], Source.parse
    monkeypatch.setattr(Source, "parse", lambda self, line, *rest: parsed.append(line) or parse(self, line, *rest))
    database.put(MAIN, prompt(200, "Last"))
    assert said(app, MAIN)[-1] == "Last"
    assert set(parsed) == {100, 101}


def test_an_undo_takes_back_and_a_redo_restores(app, database):
    taken(app, database, *FIRST, *turn(3, "Second", "Wrong"))
    for second, live in ((3, ["First", "Yes"]), (5, ["First", "Yes"])):
        database.undo(MAIN, second)
        assert said(app, MAIN) == live
        database.set(MAIN, "revert", None)
        assert len(said(app, MAIN)) == 4
        database.undo(MAIN, second)
        catch_up(app)
        database.delete_from(MAIN, second)
        database.put(MAIN, *turn(second + 2, "Second", "Right"))
        assert said(app, MAIN) == ["First", "Yes", "Second", "Right"]
    assert abandoned(app, MAIN) == ["Second", "Wrong", "Second", "Right"]
    assert output_tokens(app, MAIN) == 80


def test_an_undo_from_a_part_keeps_that_parts_message(app, database):
    taken(app, database, *FIRST, *turn(3, "Second", "Wrong"))
    database.undo(MAIN, 2, partID="prt_1")
    assert said(app, MAIN) == ["First", "Yes"]


@pytest.mark.parametrize("is_finished", [True, False])
def test_an_undo_that_was_not_seen_shows_by_the_gap_before_the_next_prompt(app, database, is_finished):
    taken(app, database, prompt(1, "First"), reply(2, "Yes", is_finished=is_finished), prompt(3, "Wrong"))
    database.delete_from(MAIN, 3)
    database.put(MAIN, prompt(5, "Right"))
    assert (said(app, MAIN), abandoned(app, MAIN)) == (["First", "Yes", "Right"], ["Wrong"])


def test_a_deletion_that_is_seen_before_the_prompt_that_made_it_is_an_undo_all_the_same(app, database):
    taken(app, database, *FIRST, *turn(3, "Second", "Wrong"))
    database.delete_from(MAIN, 3)
    catch_up(app)
    database.put(MAIN, prompt(5, "Right"))
    assert said(app, MAIN) == ["First", "Yes", "Right"]


def test_its_files_and_commits_are_known_also_when_they_come_row_by_row(app, database):
    def work(status):
        edit = tool("e", status, input={"filePath": "/work/shop/tax.py"}, output="Edited") | {"tool": "edit"}
        commit = tool("git commit -m Tax", status, output="[fix/tax 3f9a1c2] Tax", metadata={"exit": 0})
        return reply(2, "Working", edit, commit, is_finished=status == "completed")

    database.begin(MAIN, prompt(1, "Fix the tax"))
    for status in ("pending", "running", "completed"):
        database.put(MAIN, work(status))
        catch_up(app)
        found = app.call("session.footprint", session=MAIN)
    assert [file["path"] for file in found["files"]] == ["/work/shop/tax.py"]
    assert ([commit["hash"] for commit in found["commits"]], found["branches"]) == (["3f9a1c2"], ["fix/tax"])


def test_an_old_copy_and_a_deletion_take_nothing_back(app, database, home):
    taken(app, database, *FIRST, *turn(3, "Second", "Too"))
    export = {"info": session_info(title="Older"), "messages": FIRST}
    assert app.take_in(put(home / "export.json", json.dumps(export, indent=2)))["problems"] == []
    database.delete(MAIN)
    assert (said(app, MAIN), app.get(MAIN)["title"]) == (["First", "Yes", "Second", "Too"], "Shop")


def test_a_sub_agent_names_its_parent_and_a_fork_is_known_by_its_copies(app, database):
    history = [*FIRST, *compaction(3, "The gist")]
    database.begin(MAIN, *history, *turn(30, "Later", "Yes"))
    database.begin(OTHER, *turn(6, "Count", "Two"), second=5, parent=MAIN)
    database.begin(THIRD, *history, *turn(11, "Other way", "Forked"), second=10, title="Renamed")
    catch_up(app)
    assert family(app) == {MAIN: (None, None), OTHER: (MAIN, "subagent"), THIRD: (MAIN, "fork")}
    assert [output_tokens(app, session) for session in (MAIN, OTHER, THIRD)] == [60, 20, 20]
    assert app.read(THIRD)[1]["inherited_usage"] == USAGE


def test_a_fork_that_is_seen_while_it_is_copied_or_before_its_parent_is_linked(app, database):
    database.begin(OTHER, prompt(1), second=10)
    catch_up(app)
    database.put(OTHER, *FIRST)
    catch_up(app)
    database.begin(MAIN, *FIRST, *turn(3, "Second", "Too"))
    catch_up(app)
    database.put(OTHER, *turn(3, "Second", "Too"))
    catch_up(app)
    assert (family(app)[OTHER], output_tokens(app, OTHER)) == ((MAIN, "fork"), 0)


def test_two_that_were_begun_at_once_with_one_prompt_are_no_forks(app, database):
    database.begin(MAIN, *FIRST)
    database.begin(OTHER, *FIRST, second=1)
    catch_up(app)
    assert family(app) == {MAIN: (None, None), OTHER: (None, None)}


def test_the_database_is_left_as_it_is_and_only_three_tables_are_read(app, database, home, monkeypatch):
    database.begin(MAIN, *FIRST)
    database.connection.close()
    put(home / HOME / "auth.json", [{"role": "user", "content": "sk-secret"}])
    put(home / HOME / "worktree/shop/chat.jsonl", [{"role": "user", "content": "A test's input"}])
    before = {path: path.read_bytes() for path in (home / HOME).rglob("*") if path.is_file()}
    statements, connect = [], sqlite3.connect

    def traced(name, **options):
        connection = connect(name, **options)
        if "opencode.db" in str(name):
            connection.set_trace_callback(statements.append)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    done = app.take_in(home / HOME)
    assert ([entry["id"] for entry in done["sessions"]], done["problems"], done["notes"]) == ([MAIN], [], [])
    assert {path: path.read_bytes() for path in (home / HOME).rglob("*") if path.is_file()} == before
    assert statements
    assert not any("credential" in statement for statement in statements)


def test_sqlite_itself_refuses_to_read_another_table(database):
    with open_database(database.path, scratch=None) as opened:
        opened.keep_to({"session"})
        assert opened.query("SELECT * FROM session") == []
        with pytest.raises(Unreadable, match="prohibited"):
            opened.query("SELECT * FROM credential")


def test_a_copy_is_known_by_its_tables_and_a_bad_row_costs_only_itself(app, database, home):
    database.begin(MAIN, *FIRST, *turn(3, "Second", "Too"))
    database.connection.execute("UPDATE part SET data = '{' WHERE data LIKE '%Yes%'")
    database.connection.execute("ALTER TABLE session DROP COLUMN revert")
    database.connection.execute("VACUUM INTO ?", (str(home / "backup.sqlite"),))
    (problem,) = app.take_in(home / "backup.sqlite")["problems"]
    assert problem["message"].startswith("the part prt_")
    assert texts(app.read(MAIN)) == ["First", "Second", "Too"]


def test_two_exports_in_one_file_are_not_mixed_up(app, home):
    exports = [
        {"info": session_info(), "messages": FIRST},
        {"info": session_info(OTHER), "messages": turn(5, "A", "B")},
    ]
    (problem,) = app.take_in(put(home / "both.jsonl", exports))["problems"]
    assert (problem["line"], texts(app.read(MAIN))) == (2, ["First", "Yes"])


def test_a_database_without_its_tables_says_so(app, database):
    database.connection.execute("DROP TABLE part")
    (problem,) = app.take_in(database.path)["problems"]
    assert problem["message"] == "not imported: the database lacks opencode's table 'part'"


@pytest.mark.parametrize(
    ("variables", "place"),
    [({"XDG_DATA_HOME": "~/data"}, "data/opencode/opencode.db"), ({"OPENCODE_DB": "work.db"}, f"{HOME}/work.db")],
)
def test_variables_move_the_database(app, home, variables, place):
    database = OpencodeDatabase(home / place)
    with closing(database.connection):
        database.begin(MAIN, *FIRST)
    environment = {"HOME": str(home), **variables}
    app.call("follow.add", agents=["opencode"], environment=environment)
    ready = app.call("session.resume", session=MAIN, environment=environment)
    assert (ready["path"], ready["written"], ready["followed"]) == (str(database.path), None, True)


def put_older_files(storage, *messages):
    for number, message in enumerate(messages):
        # The names are not in the order of the times.
        message_id = f"msg_{9 - number}"
        put(storage / f"message/{MAIN}/{message_id}.json", json.dumps(message["info"], indent=2))
        for index, part in enumerate(message["parts"]):
            put(storage / f"part/{message_id}/prt_{index}.json", json.dumps(part, indent=2))
    return put(storage / f"session/global/{MAIN}.json", json.dumps(session_info(), indent=2))


def test_the_older_files_are_followed_and_go_on_in_the_database(app, home):
    steps = [{"type": "step-start"}, tool("ls", output="cart.py"), {"type": "step-finish", "tokens": TOKENS}]
    steps += [{"type": "step-start"}, "One file", {"type": "step-finish", "tokens": TOKENS}]
    history = [prompt(1, "Look"), reply(2, *steps)]
    path = put_older_files(home / HOME / "storage", *history)
    assert (said(app, MAIN), output_tokens(app, MAIN)) == (["Look", "", "cart.py", "One file"], 40)
    assert app.call("session.resume", session=MAIN)["path"] == str(path)
    database = OpencodeDatabase(home / HOME / "opencode.db")
    with closing(database.connection):
        database.begin(MAIN, *history, prompt(3, "More"))
        assert (said(app, MAIN)[3:], len(app.entries())) == (["One file", "More"], 1)
        assert app.call("session.resume", session=MAIN)["path"] == str(database.path)


def test_a_copy_of_the_older_files_is_imported_and_a_session_file_alone_is_explained(app, other, home):
    path = put_older_files(home / "backup/storage", *FIRST)
    done = app.take_in(home / "backup")
    assert ([entry["id"] for entry in done["sessions"]], done["problems"], done["notes"]) == ([MAIN], [], [])
    (problem,) = other.take_in(shutil.copy(path, home))["problems"]
    assert "its messages are not beside it" in problem["message"]


def test_no_value_of_a_wrong_type_stops_an_import(app, home):
    chance = random.Random(4)
    picture = {"type": "file", "mime": "image/png", "url": "data:image/png;base64,AAAA"}
    call = tool("ls", output="x", metadata={"exit": 1}, time={"end": at(3)}, attachments=[picture])
    messages = [prompt(1, "Look", picture), reply(2, "Looking", call, {"type": "dream"}), *compaction(4, "The gist")]
    for n in range(120):
        export = {"info": session_info(f"ses_{n}", revert={"messageID": "m"}), "messages": messages}
        put(home / f"in/{n}.json", with_wrong_types([export], chance, 6))
    assert len(app.take_in(home / "in")["sessions"]) > 70
    assert app.call("daemon.status")["problems"] == []


def test_it_is_reopened_and_each_time_it_is_lost_goes_back_through_opencodes_import(app, database):
    taken(app, database, prompt(1, "Look"), reply(2, "Looking", tool("x", "error", error="no")))
    expected = ["Look", "Looking", "no"]
    for number in range(2):
        assert app.call("session.resume", session=MAIN)["commands"] == [["opencode", "-s", MAIN]]
        database.delete(MAIN)
        ready = app.call("session.resume", session=MAIN)
        assert ready["commands"] == [["opencode", "import", ready["path"]], ["opencode", "-s", MAIN]]
        assert database.connection.execute("SELECT count(*) FROM session").fetchone() == (0,)
        first, second, *_ = json.loads(Path(ready["path"]).read_text())["messages"]
        assert first["info"]["model"] == {"providerID": "acme", "modelID": "gpt-9"}
        assert second["parts"][1]["state"]["status"] == "error"
        database.run_import(Path(ready["path"]))
        database.put(MAIN, prompt(a_second_from_now() + number, "More"))
        expected.append("More")
        assert said(app, MAIN) == expected
    assert (len(app.entries()), output_tokens(app, MAIN)) == (1, 20)


def test_an_undo_after_a_write_back_spares_what_did_not_fit_into_it(app, database):
    turns = [message for n in range(25) for message in turn(2 * n + 1, f"Ask {n} " + "word " * 100, f"Answer {n}")]
    before = texts(taken(app, database, *turns))
    database.delete(MAIN)
    ready = app.call("session.resume", session=MAIN, budget=2000)
    assert ready["written"]["summarized"]
    database.run_import(Path(ready["path"]))
    assert said(app, MAIN) == before
    database.delete_from(MAIN, 49)
    database.put(MAIN, prompt(a_second_from_now(), "Instead"))
    assert said(app, MAIN) == [*before[:-2], "Instead"]


def test_nothing_is_written_back_while_the_database_may_have_it(app, database, home):
    taken(app, database, *FIRST)
    copy = home / "copy/opencode"
    copy.mkdir(parents=True)
    for name in ("opencode.db", "opencode.db-wal"):
        shutil.copy(home / HOME / name, copy)
    with pytest.raises(Unavailable, match="start opencode once"):
        app.call("session.resume", session=MAIN, environment={"HOME": str(home), "XDG_DATA_HOME": str(copy.parent)})


@pytest.mark.parametrize(("configured", "model"), [(None, ["acme", "gpt-9"]), ("local/a/b", ["local", "a/b"])])
def test_a_moved_conversation_goes_on_with_a_model_that_opencode_has(app, database, home, configured, model):
    taken(app, database, *FIRST)
    put(home / ".config/opencode/opencode.json", [{"model": configured}])
    app.append("ours", *talk.chat(3))
    ready = app.call("session.resume", session="ours", agent="opencode")
    moved, messages = ready["session"]["id"], json.loads(Path(ready["path"]).read_text())["messages"]
    assert (moved[:4], ready["followed"], list(messages[-2]["info"]["model"].values())) == ("ses_", True, model)
    for order in ([one["info"]["id"] for one in messages], [one["info"]["time"]["created"] for one in messages]):
        assert order == sorted(set(order))
    database.run_import(Path(ready["path"]))
    database.put(moved, *turn(a_second_from_now(), "Next", "Moved on"))
    assert (said(app, moved), family(app)[moved]) == (["Next", "Moved on"], (app.get("ours")["id"], "move"))


def test_a_start_removes_the_copy_of_a_database_that_a_killed_daemon_was_reading(app, home):
    path = home / "opencode.db"
    for file in (path, home / "opencode.db-wal"):
        file.touch()
    with open_database(path, app.home / "cache"):
        assert list((app.home / "cache").rglob("copy"))
        app.restart()
        assert not list((app.home / "cache").rglob("copy"))
