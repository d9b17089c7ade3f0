"""Days, parts of a conversation and agents' todo lists, through MCP."""

from datetime import UTC, datetime, timedelta

from support.repositories import repository, transcript
from support.talk import calling, result, user

SECRET = "sk-ant-api03-" + "Ab3dE6gH9j" * 9


def test_a_model_sees_its_projects_todos_with_secrets_masked(daemon, talk):
    shop = repository(daemon.home / "shop")
    for name, folder in (("ours", shop), ("theirs", "/work/other")):
        daemon.out("import", transcript(daemon.home, name, folder))
        todos = [{"content": f"Rotate {name} {SECRET}", "status": "pending"}]
        daemon.call("session.append", session=name, messages=[calling("c", name="TodoWrite", todos=todos)])

    async def conversation(use):
        text = await use("record_list", kind="task", status="open")
        assert "Rotate ours [REDACTED]" in text and '"todo_of": "claude"' in text and "theirs" not in text
        (theirs,) = daemon.call("record.list", kind="task", session="theirs")["records"]
        await use("task_update", id=theirs["id"], status="done", fails=True)

    talk(conversation, cwd=shop)


def test_a_model_lists_a_day_and_reads_without_tools(daemon, talk):
    shop = repository(daemon.home / "shop")
    yesterday = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    messages = [user("The question", timestamp=yesterday), calling("c"), result("c", "The output")]
    daemon.out("import", transcript(daemon.home, "k", shop))
    daemon.call("session.append", session="k", messages=messages)

    async def conversation(use):
        assert "session k " in await use("session_list", on="Yesterday")
        assert "session k " in await use("session_list", since="yesterday", before="today")
        assert "No session matches" in await use("session_list", on="2020-01-01")
        talk_only = await use("session_read", session="k", tools=False)
        assert "The output" not in talk_only and "bash" not in talk_only
        assert "The output" in await use("session_read", session="k", role="tool")

    talk(conversation, cwd=shop)
