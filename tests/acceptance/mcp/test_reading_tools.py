"""Days and agents' todo lists, through MCP."""

from support.repositories import repository, transcript
from support.talk import calling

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

    talk(conversation, cwd=shop)
