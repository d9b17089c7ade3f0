"""A little of everything that the socket can store."""

from .talk import assistant, calling, chat, result, system, user


def fill(app):
    """The requests that it made."""
    made = []

    def call(method, **params):
        made.append((method, params))
        return app.call(method, **params)

    def of_it(method, **params):
        return call(method, session="everything", **params)

    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    usage = {"input_tokens": 90, "output_tokens": 4}
    opening = [system(), user("First: never push to main. 请重启 \u2028", id="a", seq=9), calling("c"), result("c")]
    later = [
        assistant(usage=usage, model="m", agent="lead"),
        user([{"type": "text", "text": "See"}, image], pinned=True),
    ]
    of_it("session.append", messages=opening + later, settings={"memory_scope": "shop"}, once="one", client="bot")
    of_it("session.append", messages=[*chat(4, words=12), user("Poll", origin="heartbeat", timestamp=1.7e9)])
    of_it("session.rewind", last=1)
    of_it("session.title", title="Everything")
    of_it("session.pin", seq=5)
    of_it("session.pin")
    of_it("session.restore")
    of_it("session.configure", settings={"keep_turns": 1, "idle_after": "never"})
    decision = of_it("record.add", kind="record", content="Use Redis", confidence=0.5, tags=["db"], thread="t")["id"]
    task = of_it("record.add", kind="task", content="Write it", parent_id=decision)["id"]
    call("task.update", id=task, status="blocked", note="No access")
    call("flag.review", id=of_it("record.add", kind="flag", content="May I?")["id"], verdict="Yes")
    of_it("record.add", kind="flag", content="And this?")
    call("thread.set", name="t", status="blocked", note="Waiting")
    replaced = of_it("record.add", kind="record", content="Use cron")["id"]
    call(
        "record.retract", id=of_it("record.add", kind="record", content="Use at", supersedes=replaced)["id"], note="No"
    )
    of_it("session.checkpoint", task="Writing", last_tool="edit", state={"n": [1, None]})
    given = of_it("delegation.add", by="lead", to="scout", task="Count")["id"]
    call("delegation.update", id=given, status="done", result="Twelve")
    of_it("session.compact", keep_messages=2, summary_tokens=300)
    assembly = of_it("context.build", budget=4000, query="push", format="anthropic", agent="lead", record=True)[
        "assembly"
    ]
    call("assembly.feedback", id=assembly, verdict="good", note="Fine")
    of_it("session.interrupt", note="Out of credit")
    of_it("session.fork", at=7, key="fork")
    call("session.append", session="heir", messages=[user()], brief_of="everything", settings={"memory_scope": "shop"})
    call("session.complete", session="heir", note="Done")
    call("session.clear", session="fork")
    call("memory.remember", scope="shop", content="Tabs only", session="everything", seq=4)
    call("memory.forget", id=call("memory.remember", scope="shop", content="Spaces only")["id"])
    call("binding.write", space="s", name="n", value={"v": 1}, messages=[user(ref="r")], at="2026-01-01T00:00:00Z")
    record = {"text": '{"type":"user","uuid":"u","message":{"role":"user","content":"Hi"}}', "distinct": True}
    transcript = {"agent": "claude", "id": "sdk", "records": [record]}
    removed = call("binding.write", space="s", name="sdk", transcript=transcript)["session"]
    call("binding.write", space="s", name="n", keep=[[1, 2]], title="Bound")
    call("binding.remove", space="s", name="sdk")
    call("session.undelete", session=removed)
    call("session.append", session="trashed", messages=[user("Thrown away")])
    call("session.delete", session="trashed")
    call("search", query='"never push" main*', role="user", since="2020-01-01T00:00:00Z", limit=3)
    call("memory.recall", scope="shop", query="tabs", limit=2)
    call("session.list", status=["idle"], cursor="1:a", before="2030-01-01T00:00:00Z")
    for method, params in {
        "session.read": {"around": 5, "limit": 1},
        "session.log": {"after": 1, "through": 9},
        "session.recall": {"query": "What about main on 6 April 2026?"},
        "session.brief": {"budget": 900},
        "session.provenance": {"after": 1, "limit": 3},
        "record.list": {"cursor": "1:a:1", "tag": "db"},
    }.items():
        of_it(method, **params)
    return made
